#include "compiler/codegen/link/SharedObject.h"

#include "runtime/support/Error.h"

#include "llvm/Support/Parallel.h"
#include <gtest/gtest.h>

namespace ingot {
namespace {

// Otherwise the weights are packed on one thread.
TEST(SharedObject, LeavesLlvmItsThreads) {
  llvm::parallel::strategy = llvm::hardware_concurrency(3);
  EXPECT_THROW(SharedObject({"not an object file"}), Error);
  EXPECT_EQ(llvm::parallel::strategy.ThreadsRequested, 3U);
}

} // namespace
} // namespace ingot
