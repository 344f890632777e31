#include "compiler/recipe/Recipe.h"

#include "compiler/checkpoint/JsonValue.h"
#include "compiler/checkpoint/ModelFile.h"
#include "runtime/support/Limits.h"

#include "llvm/ADT/StringRef.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

namespace ingot {
namespace {

using Names = std::initializer_list<std::string_view>;

bool holds(Names names, std::string_view name) { return std::ranges::count(names, name) != 0; }

std::string listed(Names names) {
  std::string text;
  for (const std::string_view name : names)
    text += concat(text.empty() ? "" : ", ", name);
  return text;
}

std::string_view nearest(Names names, llvm::StringRef name) {
  return std::ranges::min(names, {}, [&](std::string_view candidate) {
    return name.take_front(64).edit_distance_insensitive(candidate);
  });
}

void refuseUnknownKeys(const JsonValue &object, Names known) {
  if (!object.isObject())
    object.refuse("must be an object with the keys ", listed(known));
  for (const std::string &key : object.keys())
    if (!holds(known, key))
      object[key].refuse("is not a known key; did you mean '", nearest(known, key),
                         "'? The keys here are ", listed(known));
}

/// The index of the value among `choices`, in any letter case.
size_t choose(const JsonValue &value, Names choices) {
  const std::string text = value.string();
  const auto *found = std::ranges::find(choices, llvm::StringRef(text).lower());
  if (found == choices.end())
    value.refuse("must be one of ", listed(choices), ", not ", quote(text));
  return found - choices.begin();
}

const Names DtypeNames = {"fp32",    "float", "float32",  "fp16", "half",
                          "float16", "bf16",  "bfloat16", "fast", "fast16"};
const Names ActivationNames = {"int8", "float"};
const Names NodeTypeNames = {"*", "output", "!output"};

FloatType dtypeAt(size_t index) {
  if (index < 3)
    return FloatType::F32;
  return index < 6 ? FloatType::F16 : FloatType::BF16;
}

unsigned readBits(const JsonValue &value) {
  const int64_t bits = value ? value.integer(4, 8) : 8;
  if (bits != 4 && bits != 8)
    value.refuse("must be 4 or 8, not ", bits);
  return bits;
}

int64_t readGroupSize(const JsonValue &value, int64_t fallback) {
  return value ? std::max<int64_t>(value.integer(-1, limits::MaxLayerWidth), 0) : fallback;
}

void readPrecision(const JsonValue &options, Recipe &recipe) {
  refuseUnknownKeys(options, {"dtype", "activations"});
  if (options["dtype"])
    recipe.dtype = dtypeAt(choose(options["dtype"], DtypeNames));
  if (options["activations"])
    recipe.activations = static_cast<Activations>(choose(options["activations"], ActivationNames));
}

std::string readDevice(const JsonValue &options) {
  refuseUnknownKeys(options, {"accelerator"});
  constexpr std::array Devices = {"cpu", "cuda", ""};
  return Devices.at(choose(options["accelerator"], {"cpu", "cuda", "fast"}));
}

EmbeddingRule readEmbedding(const JsonValue &options) {
  refuseUnknownKeys(options, {"bitwidth", "groupsize"});
  return {readBits(options["bitwidth"]), readGroupSize(options["groupsize"], 0)};
}

LinearRule readLinear(const std::string &key, const JsonValue &options, Activations activations) {
  LinearRule rule{.key = key, .activations = activations};
  if (key == "linear:int8") {
    refuseUnknownKeys(options, {"bitwidth", "groupsize", "node_type", "activations"});
    rule.bits = readBits(options["bitwidth"]);
    rule.groupSize = readGroupSize(options["groupsize"], 0);
    if (options["node_type"])
      rule.claims = static_cast<Linears>(choose(options["node_type"], NodeTypeNames));
  } else {
    rule.zeroPoint = key == "linear:int4";
    if (rule.zeroPoint)
      refuseUnknownKeys(options, {"groupsize", "inner_k_tiles", "padding_allowed", "activations"});
    else
      refuseUnknownKeys(options, {"groupsize", "padding_allowed", "activations"});
    rule.bits = 4;
    rule.groupSize = readGroupSize(options["groupsize"], 256);
    // These two steer torchchat's packing, and have no bearing on ours.
    options["inner_k_tiles"].count(8, 8);
    options["padding_allowed"].flag(true);
  }
  if (options["activations"])
    rule.activations = static_cast<Activations>(choose(options["activations"], ActivationNames));
  return rule;
}

/// A JSON parser keeps the last of two equal keys and says nothing.
void refuseRepeatedKeys(std::string_view text, const std::string &origin) {
  using Event = nlohmann::json::parse_event_t;
  std::vector<std::set<std::string>> objects;
  std::ignore = nlohmann::json::parse(text, [&](int depth, Event event, nlohmann::json &value) {
    if (depth > limits::MaxRecipeDepth)
      fail(origin, ": the JSON is nested more than ", limits::MaxRecipeDepth, " deep");
    if (event == Event::object_start)
      objects.emplace_back();
    else if (event == Event::object_end)
      objects.pop_back();
    else if (event == Event::key && !objects.back().insert(value.get<std::string>()).second)
      fail(origin, ": the key ", quote(value.get<std::string>()), " is given twice");
    return true;
  });
}

Recipe readFlag(std::string_view flag) {
  const std::string path(flag);
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) {
    if (flag.find('{') == std::string_view::npos)
      fail("--quantize: ", quote(flag), " is neither a file nor a JSON object");
    return parseRecipeJson(flag, "--quantize");
  }
  // A stream, since the file may be a pipe.
  std::ifstream file(path, std::ios::binary);
  std::string text(limits::MaxRecipeBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad())
    fail(path, ": cannot read the recipe: ", std::generic_category().message(errno));
  text.resize(file.gcount());
  return parseRecipeJson(text, path);
}

} // namespace

Recipe parseRecipeJson(std::string_view text, const std::string &origin) {
  if (text.size() > limits::MaxRecipeBytes)
    fail(origin, ": a recipe may have at most ", limits::MaxRecipeBytes, " bytes");
  const JsonValue root = JsonValue::parse(text, origin);
  refuseRepeatedKeys(text, origin);
  if (root.isObject())
    for (const char *key : {"embedding:wx", "linear:a8wxdq", "linear:afpwx"})
      if (!root[key].isMissing())
        root[key].refuse("is a torchchat key that is not implemented");
  refuseUnknownKeys(
      root, {"embedding", "linear:int8", "linear:int4", "linear:a8w4dq", "precision", "executor"});

  Recipe recipe;
  if (!root["precision"].isMissing())
    readPrecision(root["precision"], recipe);
  for (const std::string &key : root.keys()) {
    if (key == "executor") {
      recipe.device = readDevice(root[key]);
    } else if (key == "embedding") {
      recipe.embedding = readEmbedding(root[key]);
    } else if (key.starts_with("linear:")) {
      if (recipe.linear)
        root[key].refuse("and '", recipe.linear->key, "' claim the same linears; keep one of them");
      recipe.linear = readLinear(key, root[key], recipe.activations);
      if (root["precision"]["activations"] && recipe.linear->activations != recipe.activations)
        root[key]["activations"].refuse("contradicts 'precision.activations'");
    }
  }
  return recipe;
}

Recipe parseRecipe(std::string_view quantizeFlag, std::string_view dtypeFlag) {
  Recipe recipe = quantizeFlag.empty() ? Recipe() : readFlag(quantizeFlag);
  if (dtypeFlag.empty())
    return recipe;
  const auto *found = std::ranges::find(DtypeNames, llvm::StringRef(dtypeFlag).lower());
  if (found == DtypeNames.end())
    fail("--dtype must be one of ", listed(DtypeNames), ", not ", quote(dtypeFlag));
  recipe.dtype = dtypeAt(found - DtypeNames.begin());
  return recipe;
}

std::string toJson(const Recipe &recipe) {
  nlohmann::json json = nlohmann::json::object();
  if (recipe.dtype)
    json["precision"]["dtype"] = spelling(*recipe.dtype);
  if (recipe.activations == Activations::Float)
    json["precision"]["activations"] = "float";
  if (!recipe.device.empty())
    json["executor"]["accelerator"] = recipe.device;
  if (const auto &rule = recipe.embedding)
    json["embedding"] = {{"bitwidth", rule->bits}, {"groupsize", rule->groupSize}};
  if (const auto &rule = recipe.linear) {
    nlohmann::json &options = json[rule->key];
    options["groupsize"] = rule->groupSize;
    options["activations"] = ActivationNames.begin()[static_cast<size_t>(rule->activations)];
    if (rule->key == "linear:int8") {
      options["bitwidth"] = rule->bits;
      options["node_type"] = NodeTypeNames.begin()[static_cast<size_t>(rule->claims)];
    }
  }
  return json.dump();
}

} // namespace ingot
