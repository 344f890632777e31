#include "compiler/transforms/recipe/Policy.h"

#include "compiler/frontend/files/ByteReader.h"
#include "compiler/transforms/recipe/Rules.h"
#include "runtime/support/Limits.h"

#include <algorithm>

namespace ingot {
namespace {

/// For `except`. All but the first three are in fp32 whatever the recipe.
const recipe::Names Kinds = {"embedding",  "linear",     "attention", "norm",
                             "rms_norm",   "layer_norm", "softmax",   "rope",
                             "activation", "bias",       "add",       "mul",
                             "scale",      "softcap",    "convolve",  "delta_rule"};

bool isKind(std::string_view name) { return std::ranges::count(Kinds, name) != 0; }

/// Null if no rule quantizes this op. A table of positions never is, nor a router, whose errors
/// would send tokens to other experts, nor a readout, which is small and decides the result.
const WeightRule *weightRuleFor(const Rules &rules, OpName op) {
  if (op.isTokenTable && rules.embedding)
    return &*rules.embedding;
  if (op.kind == "linear" && !op.isRouter && !op.isReadout && rules.linear &&
      rules.linear->claims != (op.isHead ? Linears::Body : Linears::Head))
    return &*rules.linear;
  return nullptr;
}

void apply(const Rules &rules, OpName op, bool isOverride, OpTypes &types) {
  const PrecisionRule &precision = rules.precision;
  if (const auto dtype = precision.dtype) {
    types.compute = types.output = *dtype;
    types.kvCache = dtype == FloatType::F32 ? CacheFormat::F32 : CacheFormat::F16;
  }
  if (const auto params = precision.params ? precision.params : precision.dtype) {
    types.params = params;
    types.dequantizes = isOverride;
    types.quantized.reset();
  }
  types.compute = precision.compute.value_or(types.compute);
  types.output = precision.output.value_or(types.output);
  types.kvCache = precision.kvCache.value_or(types.kvCache);
  types.activations = precision.activations.value_or(types.activations);
  if (const WeightRule *rule = weightRuleFor(rules, op)) {
    types.quantized = rule->format;
    types.activations = rule->activations.value_or(types.activations);
  }
}

bool appliesTo(const Rules &rules, OpName op) {
  const PrecisionRule &given = rules.precision;
  // To ask for fp32 where nothing else is possible does no harm.
  if (weightRuleFor(rules, op) || given.dtype == FloatType::F32 || given.compute == FloatType::F32)
    return true;
  if (op.kind == "embedding")
    return given.dtype || given.params;
  if (op.kind == "attention")
    return given.dtype || given.kvCache;
  return op.kind == "linear" && (given.dtype || given.params || given.compute ||
                                 given.activations || (given.output && op.isHead));
}

[[noreturn]] void refuseUnmatched(const std::string &key, const std::string &pattern,
                                  std::span<const OpName> ops, recipe::Names names) {
  for (const OpName op : ops)
    names.push_back(op.label);
  fail("'", key, "' is ", quote(pattern), ", which matches no op",
       names.empty() ? "" : concat("; the nearest name is '", recipe::nearest(names, pattern), "'"),
       ". `ingot inspect` lists the ops of an export");
}

} // namespace

llvm::Expected<llvm::GlobPattern> compileGlob(std::string_view text) {
  return llvm::GlobPattern::create(text, limits::MaxGlobAlternatives);
}

Policy::Policy(Recipe given) : recipe(std::move(given)) {
  for (const std::string &pattern : recipe.except)
    exceptGlobs.push_back(llvm::cantFail(compileGlob(pattern)));
  for (const Override &override : recipe.overrides)
    overrideGlobs.push_back(llvm::cantFail(compileGlob(override.match)));
}

bool Policy::isExcepted(size_t index, OpName op) const {
  return recipe.except[index] == op.kind || exceptGlobs[index].match(op.label);
}

OpTypes Policy::typesOf(OpName op) const {
  OpTypes types;
  apply(recipe.rules, op, /*isOverride=*/false, types);
  for (size_t index = 0; index < exceptGlobs.size(); ++index)
    if (isExcepted(index, op))
      apply({.precision = {.dtype = FloatType::F32}}, op, /*isOverride=*/true, types);
  for (size_t index = 0; index < overrideGlobs.size(); ++index)
    if (overrideGlobs[index].match(op.label))
      apply(recipe.overrides[index].rules, op, /*isOverride=*/true, types);
  return types;
}

void Policy::checkPatterns(std::span<const OpName> ops) const {
  for (size_t index = 0; index < exceptGlobs.size(); ++index)
    if (!isKind(recipe.except[index]) &&
        std::ranges::none_of(ops, [&](OpName op) { return isExcepted(index, op); }))
      refuseUnmatched(concat("precision.except[", index, "]"), recipe.except[index], ops, Kinds);

  for (size_t index = 0; index < overrideGlobs.size(); ++index) {
    const Override &override = recipe.overrides[index];
    const std::string key = concat("overrides[", index, "].match");
    const auto matches = [&](OpName op) { return overrideGlobs[index].match(op.label); };
    const auto first = std::ranges::find_if(ops, matches);
    if (first == ops.end())
      refuseUnmatched(key, override.match, ops, {});
    if (std::ranges::none_of(
            ops, [&](OpName op) { return matches(op) && appliesTo(override.rules, op); }))
      fail("'", key, "' is ", quote(override.match),
           ", which matches only ops that its keys do not apply to, such as the ", first->kind,
           " '", first->label, "'. ",
           first->isRouter || first->isReadout
               ? concat("A ", first->isRouter ? "router" : "readout", " is never quantized")
               : "All but linears, embeddings and the cache of attention are always in fp32");
  }
}

} // namespace ingot
