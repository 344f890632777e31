#include "compiler/transforms/recipe/Rules.h"

#include "compiler/frontend/files/ByteReader.h"
#include "runtime/support/Limits.h"

#include "llvm/ADT/StringRef.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ingot::recipe {
namespace {

const Names DtypeNames = {"fp32",    "float", "float32",  "fp16", "half",
                          "float16", "bf16",  "bfloat16", "fast", "fast16"};
const Names ActivationNames = {"int8", "float"};
const Names CacheNames = {"fp32", "fp16", "int8"};
const Names NodeTypeNames = {"*", "output", "!output"};

struct TypeKey {
  const char *name;
  std::optional<FloatType> PrecisionRule::*member;
};
constexpr std::array<TypeKey, 4> TypeKeys = {{{"dtype", &PrecisionRule::dtype},
                                              {"params", &PrecisionRule::params},
                                              {"compute", &PrecisionRule::compute},
                                              {"output", &PrecisionRule::output}}};

/// A key that quantizes weights, with its defaults.
struct WeightKey {
  bool takes(std::string_view option) const { return std::ranges::count(options, option) != 0; }

  std::string_view name;
  Names options;
  /// 0 if `bitwidth` and `groupsize` must be given, and any width will do.
  unsigned bits = 0;
  int64_t groupSize = 0;
  bool zeroPoint = false;
};
const std::vector<WeightKey> WeightKeys = {
    {"embedding", {"bitwidth", "groupsize"}, 8},
    {"embedding:wx", {"bitwidth", "groupsize", "has_weight_zeros"}, 0, 0, true},
    {"embedding:table3", {"groupsize", "levels"}, 3, 32},
    {"embedding:table4", {"groupsize", "levels"}, 4, 32},
    {"linear:int8", {"bitwidth", "groupsize", "node_type", "activations"}, 8},
    {"linear:int4", {"groupsize", "inner_k_tiles", "padding_allowed", "activations"}, 4, 256, true},
    {"linear:a8w4dq", {"groupsize", "padding_allowed", "activations"}, 4, 256},
    {"linear:a8wxdq", {"bitwidth", "groupsize", "has_weight_zeros", "activations"}},
    {"linear:table3", {"groupsize", "levels", "activations"}, 3, 32},
    {"linear:table4", {"groupsize", "levels", "activations"}, 4, 32}};

FloatType dtypeAt(size_t index) {
  if (index < 3)
    return FloatType::F32;
  return index < 6 ? FloatType::F16 : FloatType::BF16;
}

std::optional<Activations> readActivations(const JsonValue &value) {
  if (!value)
    return std::nullopt;
  return static_cast<Activations>(choose(value, ActivationNames));
}

std::optional<CacheFormat> readCache(const JsonValue &value) {
  if (!value)
    return std::nullopt;
  Names names = DtypeNames;
  names.emplace_back("int8");
  const size_t index = choose(value, names);
  if (index == DtypeNames.size())
    return CacheFormat::Int8;
  if (dtypeAt(index) == FloatType::BF16)
    value.refuse("must be int8, fp32 or fp16, which is as small as bf16 and more exact");
  return dtypeAt(index) == FloatType::F32 ? CacheFormat::F32 : CacheFormat::F16;
}

PrecisionRule readPrecision(const JsonValue &options, const Names &otherKeys) {
  Names known = {"dtype", "params", "compute", "output", "kv_cache", "activations"};
  known.insert(known.end(), otherKeys.begin(), otherKeys.end());
  refuseUnknownKeys(options, known);
  PrecisionRule rule{.kvCache = readCache(options["kv_cache"]),
                     .activations = readActivations(options["activations"])};
  for (const auto &[name, member] : TypeKeys)
    if (options[name])
      rule.*member = dtypeAt(choose(options[name], DtypeNames));
  return rule;
}

unsigned readBits(const WeightKey &key, const JsonValue &value) {
  if (key.bits == 0)
    return value.integer(2, 8);
  if (!value)
    return key.bits;
  const int64_t bits = value.integer(4, 8);
  if (bits != 4 && bits != 8)
    value.refuse("must be 4 or 8, not ", bits, "; embedding:wx and linear:a8wxdq take 2 to 8");
  return bits;
}

std::array<int8_t, 16> readLevels(const JsonValue &value, unsigned bits) {
  std::array<int8_t, 16> all = defaultLevels(bits);
  if (!value)
    return all;
  const std::span levels = std::span(all).first(size_t{1} << bits);
  const std::vector<JsonValue> given = value.elements();
  if (given.size() != levels.size())
    value.refuse("must have ", levels.size(), " levels, not ", given.size());
  for (size_t i = 0; i < levels.size(); ++i)
    levels[i] = static_cast<int8_t>(given[i].integer(-127, 127));
  if (std::ranges::adjacent_find(levels, std::greater_equal()) != levels.end() ||
      levels.front() >= 0 || levels.back() <= 0)
    value.refuse("must rise from below zero to above it");
  return all;
}

SubScales readSubScales(const QuantFormat &format, const JsonValue &value) {
  const SubScales sub{.bits = static_cast<unsigned>(value.integer(4, 8))};
  if (sub.bits % 2 != 0)
    value.refuse("must be 4, 6 or 8, not ", sub.bits);
  if (format.groupSize < 16 || sub.blockLength % (2 * format.groupSize) != 0)
    value.refuse("needs a groupsize of 16, 32, 64 or 128, not ", format.groupSize);
  if (format.offset == OffsetKind::ZeroPoint && sub.bits < format.bits)
    value.refuse("is too few for a zero point among ", format.bits, "-bit codes");
  return sub;
}

WeightRule readWeightRule(const WeightKey &key, const JsonValue &options) {
  Names known = key.options;
  known.emplace_back("scale_bits");
  refuseUnknownKeys(options, known);
  WeightRule rule{
      .key = std::string(key.name),
      .format = {.bits = readBits(key, options["bitwidth"]), .groupSize = key.groupSize},
      .activations = readActivations(options["activations"])};
  QuantFormat &format = rule.format;
  if (options["groupsize"] || key.bits == 0)
    format.groupSize =
        std::max<int64_t>(options["groupsize"].integer(-1, limits::MaxLayerWidth), 0);
  // A whole row has so few scales that their width costs nothing.
  format.scaleType = format.groupSize == 0 ? FloatType::F32 : FloatType::F16;
  if (options["has_weight_zeros"].flag(key.zeroPoint))
    format.offset = OffsetKind::ZeroPoint;
  if (key.takes("levels"))
    format.levels = readLevels(options["levels"], format.bits);
  if (options["scale_bits"])
    format.subScales = readSubScales(format, options["scale_bits"]);
  if (options["node_type"])
    rule.claims = static_cast<Linears>(choose(options["node_type"], NodeTypeNames));
  // These two steer torchchat's packing, and have no bearing on ours.
  options["inner_k_tiles"].count(8, 8);
  options["padding_allowed"].flag(true);
  return rule;
}

nlohmann::json writeWeightRule(const WeightRule &rule) {
  const WeightKey &key = *std::ranges::find(WeightKeys, rule.key, &WeightKey::name);
  nlohmann::json options = {{"groupsize", rule.format.groupSize}};
  if (key.takes("bitwidth"))
    options["bitwidth"] = rule.format.bits;
  if (key.takes("has_weight_zeros"))
    options["has_weight_zeros"] = rule.format.offset == OffsetKind::ZeroPoint;
  if (key.takes("node_type"))
    options["node_type"] = NodeTypeNames[static_cast<size_t>(rule.claims)];
  if (rule.format.levels)
    options["levels"] = rule.format.table();
  if (rule.format.subScales)
    options["scale_bits"] = rule.format.subScales->bits;
  if (rule.activations)
    options["activations"] = ActivationNames[static_cast<size_t>(*rule.activations)];
  return options;
}

} // namespace

std::string_view nearest(const Names &names, std::string_view name) {
  return std::ranges::min(names, {}, [&](std::string_view candidate) {
    return llvm::StringRef(name).take_front(64).edit_distance_insensitive(candidate);
  });
}

void refuseUnknownKeys(const JsonValue &object, const Names &known) {
  if (!object.isObject())
    object.refuse("must be an object with the keys ", listed(known));
  for (const std::string &key : object.keys())
    if (std::ranges::count(known, key) == 0)
      object[key].refuse("is not a known key; did you mean '", nearest(known, key),
                         "'? The keys here are ", listed(known));
}

size_t choose(const JsonValue &value, const Names &choices) {
  const std::string text = value.string();
  const auto found = std::ranges::find(choices, llvm::StringRef(text).lower());
  if (found == choices.end())
    value.refuse("must be one of ", listed(choices), ", not ", quote(text));
  return found - choices.begin();
}

FloatType parseDtypeFlag(std::string_view flag) {
  const auto found = std::ranges::find(DtypeNames, llvm::StringRef(flag).lower());
  if (found == DtypeNames.end())
    fail("--dtype must be one of ", listed(DtypeNames), ", not ", quote(flag));
  return dtypeAt(found - DtypeNames.begin());
}

Rules readRules(const JsonValue &object, const Names &otherKeys, const Names &otherPrecisionKeys) {
  if (object.isObject() && !object["linear:afpwx"].isMissing())
    object["linear:afpwx"].refuse("is not implemented");
  Names known;
  for (const WeightKey &key : WeightKeys)
    known.push_back(key.name);
  known.emplace_back("precision");
  known.insert(known.end(), otherKeys.begin(), otherKeys.end());
  refuseUnknownKeys(object, known);

  Rules rules;
  if (!object["precision"].isMissing())
    rules.precision = readPrecision(object["precision"], otherPrecisionKeys);
  for (const std::string &name : object.keys()) {
    const auto key = std::ranges::find(WeightKeys, name, &WeightKey::name);
    if (key == WeightKeys.end())
      continue;
    const bool isLinear = name.starts_with("linear:");
    std::optional<WeightRule> &rule = isLinear ? rules.linear : rules.embedding;
    if (rule)
      object[name].refuse("and '", rule->key, "' claim the same ", isLinear ? "linears" : "table",
                          "; keep one of them, or put one in 'overrides'");
    rule = readWeightRule(*key, object[name]);
    if (rule->activations && rules.precision.activations &&
        rule->activations != rules.precision.activations)
      object[name]["activations"].refuse("contradicts 'precision.activations'");
  }
  return rules;
}

nlohmann::json writeRules(const Rules &rules) {
  nlohmann::json json = nlohmann::json::object();
  for (const auto &[name, member] : TypeKeys)
    if (const std::optional<FloatType> type = rules.precision.*member)
      json["precision"][name] = spelling(*type);
  if (const auto cache = rules.precision.kvCache)
    json["precision"]["kv_cache"] = CacheNames[static_cast<size_t>(*cache)];
  if (const auto activations = rules.precision.activations)
    json["precision"]["activations"] = ActivationNames[static_cast<size_t>(*activations)];
  for (const std::optional<WeightRule> &rule : {rules.embedding, rules.linear})
    if (rule)
      json[rule->key] = writeWeightRule(*rule);
  return json;
}

} // namespace ingot::recipe
