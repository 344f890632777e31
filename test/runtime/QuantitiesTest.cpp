#include "runtime/support/Quantities.h"

#include <gtest/gtest.h>

namespace ingot {
namespace {

TEST(Quantities, TimeLeftFollowsTheRateSoFar) {
  EXPECT_EQ(describeTimeLeft(5, 20, 80), ", about 20 s left");
  EXPECT_EQ(describeTimeLeft(30, 10, 80), ", about 4 min left");
  EXPECT_EQ(describeTimeLeft(5, 100, 0), "");
}

TEST(Quantities, TooLittleWorkGivesNoEstimate) {
  EXPECT_EQ(describeTimeLeft(5, 0, 100), "");
  EXPECT_EQ(describeTimeLeft(5, 1, 10000), "");
}

} // namespace
} // namespace ingot
