#include "runtime/backend/Profile.h"

#include <gtest/gtest.h>

namespace ingot {
namespace {

TEST(Profile, CountsEachExpertThatAStepReadsOnce) {
  const std::array stages = {IngotStage{.name = "layers.0.down",
                                        .weight_bytes = 8000,
                                        .experts = 8,
                                        .experts_per_row = 2,
                                        .route_offset = sizeof(float),
                                        .route_stride = 4 * sizeof(float)}};
  // Three rows of two numbers and two shares. Another shard holds the expert -1.
  std::vector<float> arena = {7, 5, 2, 0.6F, 0.4F, 2, 5, 0.5F, 0.5F, -1, 0, 0.9F, 0.1F};
  Profile profile(stages);
  profile.countExperts(0, {.rows = 3, .arena = arena.data()});
  profile.add({.tokens = {1, 2, 3}}, std::array{1.0});
  EXPECT_EQ(profile.prefill().at(0).bytes, 3000);
}

} // namespace
} // namespace ingot
