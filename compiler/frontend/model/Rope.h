// RoPE frequencies and their scalings. They are computed in f32, step for step as transformers
// does, because position 100,000 multiplies a last-bit difference into a visible one.
#pragma once

#include "compiler/frontend/model/Model.h"

namespace ingot {

constexpr double DefaultRopeBase = 10000;

/// What every scaling starts from.
struct RopeBase {
  double base = DefaultRopeBase;
  int64_t width = 0;   ///< How many values of a head turn.
  int64_t context = 0; ///< As the checkpoint states it.
};

struct Llama3Scaling {
  double factor = 8;
  double lowFrequencyFactor = 1;
  double highFrequencyFactor = 4;
  double originalContext = 8192;
};

struct YarnScaling {
  double factor = 1;
  double originalContext = 0;
  double betaFast = 32;
  double betaSlow = 1;
  bool truncate = true;
};

struct LongRopeScaling {
  double originalContext = 0;
  std::vector<float> shortFactors; ///< Both have one for each pair.
  std::vector<float> longFactors;
};

RopeTable plainRope(const RopeBase &rope);
RopeTable linearRope(const RopeBase &rope, double factor);
RopeTable llama3Rope(const RopeBase &rope, const Llama3Scaling &scaling);
RopeTable yarnRope(const RopeBase &rope, const YarnScaling &scaling);
RopeTable longRope(const RopeBase &rope, const LongRopeScaling &scaling);

double yarnAmplitude(double factor, double weight = 1);

/// Refuses an odd width, and a table that is not finite.
void checkRope(const RopeTable &table, int64_t width, const std::string &origin);

/// Gives a model its table, and the context that goes with it.
void setRope(ModelConfig &config, RopeTable table);

/// Ends the context at `length`, where a feature sets in that Ingot lacks. Returns a notice if the
/// model reaches further.
std::optional<std::string> limitContext(ModelConfig &config, int64_t length,
                                        std::string_view feature);

} // namespace ingot
