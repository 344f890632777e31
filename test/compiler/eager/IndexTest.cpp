#include "compiler/eager/Index.h"

#include <gtest/gtest.h>

namespace ingot::eager {
namespace {

using Floats = std::vector<float>;

/// Groups of two, whose scores are 3, 1, a hair above 1, and 0.
class Indexer : public testing::Test {
protected:
  Indexer() {
    key.values = {9, 3, 9, 1, 9, 1.0000001F, 9, -5, 9};
    query.values.assign(9, 1);
    Workers workers(1);
    chosen = index(query, key, 0, workers);
  }

  Floats row(int64_t position) { return {chosen[position].begin(), chosen[position].end()}; }

  Index index{2, 2};
  Rows key{9, 1};
  Rows query{9, 1};
  Rows chosen;
};

TEST_F(Indexer, ChoosesTheBestWholeGroupsAndTheOneAfter) {
  EXPECT_EQ(row(0), (Floats{0, 0x1p24F, 0x1p24F}));
  EXPECT_EQ(row(3), (Floats{0, 1, 2}));
  EXPECT_EQ(row(8), (Floats{0, 2, 4}));
}

TEST_F(Indexer, AllowsAKernelToDifferOnlyAmongNearTies) {
  EXPECT_TRUE(index.allows(query[8], 8, Floats{0, 1, 4}));
  for (const Floats &wrong : {Floats{1, 2, 4}, {0, 3, 4}, {0, 0, 4}, {2, 0, 4}, {0, 2, 3}})
    EXPECT_FALSE(index.allows(query[8], 8, wrong));
}

} // namespace
} // namespace ingot::eager
