#include "compiler/frontend/model/Mamba2.h"

#include "runtime/support/Limits.h"

namespace ingot {
namespace {

float beforeSoftplus(double step) {
  // Past this, the two are equal in f32.
  constexpr double Linear = 20;
  if (step > std::numeric_limits<float>::max())
    return INFINITY;
  return static_cast<float>(step > Linear ? step : std::log(std::expm1(step)));
}

} // namespace

Mamba2 Mamba2::read(const GgufKeys &keys) {
  Mamba2 mamba{.heads = keys.count("ssm.time_step_rank", 1, limits::MaxHeads),
               .groups = keys.count("ssm.group_count", 1, limits::MaxHeads),
               .stateDim = keys.count("ssm.state_size", 1, limits::MaxHeadDim),
               .taps = keys.count("ssm.conv_kernel", 2, limits::MaxTaps)};
  const int64_t width = keys.count("ssm.inner_size", 1, limits::MaxLayerWidth);
  mamba.headDim = width / mamba.heads;
  if (width % mamba.heads != 0 || mamba.heads % mamba.groups != 0)
    keys.refuse("ssm.time_step_rank",
                "must divide 'ssm.inner_size', and be a multiple of 'ssm.group_count'");
  return mamba;
}

void Mamba2::complete(const JsonValue &stepLimits) {
  if (heads % groups != 0)
    fail(stepLimits.origin(), ": ", heads, " heads of Mamba cannot form ", groups, " equal groups");
  if (!stepLimits)
    return;
  std::vector<double> bounds;
  // transformers 5 writes an infinite one as an object.
  for (const JsonValue &each : stepLimits.elements())
    bounds.push_back(each.isObject() && each["__float__"].string("") == "Infinity"
                         ? INFINITY
                         : each.number().value_or(-1));
  if (bounds.size() != 2 || bounds[0] < 0 || bounds[1] <= bounds[0])
    stepLimits.refuse("must be two rising numbers, from 0 on");
  leastDt = beforeSoftplus(bounds[0]);
  mostDt = beforeSoftplus(bounds[1]);
}

void Mamba2::map(TensorMap &t, const std::string &block) const {
  const int64_t width = heads * headDim;
  const int64_t keys = groups * stateDim;
  const bool isGguf = t.naming == Naming::Gguf;
  t.linear("mamba_in", {block + "in_proj", "ssm_in"},
           {2 * width + 2 * keys + heads, t.config.dim, hasLinearBias});
  t.split("mamba_in", {{"mamba_z", width},
                       {"mamba_x", width},
                       {"mamba_b", keys},
                       {"mamba_c", keys},
                       {"mamba_dt", heads}});
  t.convolution({{"mamba_x_conv", width}, {"mamba_b_conv", keys}, {"mamba_c_conv", keys}},
                {block + "conv1d", "ssm_conv1d"}, taps,
                isGguf ? t.holds({.gguf = "ssm_conv1d.bias"}) : hasConvolutionBias);
  t.vector("mamba_dt_shift", {block + "dt_bias", "ssm_dt.bias"}, heads);

  std::vector<float> rates = t.flatValues({block + "A_log", "ssm_a"}, heads);
  if (!isGguf)
    for (float &rate : rates)
      rate = -std::exp(rate);
  t.define("mamba_scan", std::move(rates));
  std::vector<float> skips;
  for (const float skip : t.flatValues({block + "D", "ssm_d"}, heads))
    skips.insert(skips.end(), headDim, skip);
  t.define("mamba_skip", std::move(skips));

  // Each group has weights of its own, where `llm.rms_norm` gives all the same ones.
  t.define("mamba_norm", std::vector(width / groups, 1.0F));
  t.define("mamba_gain", t.flatValues({block + "norm.weight", "ssm_norm.weight"}, width));
  t.linear("mamba_out", {block + "out_proj", "ssm_out"}, {t.config.dim, width, hasLinearBias});
}

ModelBuilder::Value Mamba2::forward(ModelBuilder &m, ModelBuilder::Value input) const {
  using Value = ModelBuilder::Value;
  using Role = ModelBuilder::Role;
  const auto convolved = [&](const std::string &name, Role role) {
    return m.activation(name + "_activation",
                        m.convolve(name + "_conv", m.linear(name, input, role)), activation);
  };
  const Value gate = m.activation("mamba_z_silu", m.linear("mamba_z", input), Activation::Silu);
  const Value x = convolved("mamba_x", Role::Values);
  const Value b = convolved("mamba_b", Role::Other);
  const Value c = convolved("mamba_c", Role::Other);
  Value dt = m.bias("mamba_dt_shift", m.linear("mamba_dt", input));
  if (std::isfinite(leastDt) || std::isfinite(mostDt))
    dt = m.clamp("mamba_dt_limit", dt, leastDt, mostDt);
  const Value step = m.activation("mamba_step", dt, Activation::Softplus);

  Value y = m.deltaRule("mamba_scan", {.query = c,
                                       .key = b,
                                       .value = x,
                                       .dt = dt,
                                       .beta = step,
                                       .keyDim = stateDim,
                                       .isAdditive = true});
  y = m.mul("mamba_gated", m.add("mamba_sum", y, m.gain("mamba_skip", x)), gate);
  return m.linear("mamba_out", m.gain("mamba_gain", m.rmsNorm("mamba_norm", y)));
}

} // namespace ingot
