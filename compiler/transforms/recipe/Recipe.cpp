#include "compiler/transforms/recipe/Recipe.h"

#include "compiler/frontend/files/ByteReader.h"
#include "compiler/transforms/recipe/Policy.h"
#include "compiler/transforms/recipe/Rules.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Limits.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

namespace ingot {
namespace {

using namespace recipe;

/// Each gives the lookup and the head one type, so that a tied model keeps one copy.
constexpr auto Presets = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"int8", R"({"embedding": {"groupsize": 32, "scale_bits": 8},
                  "linear:int8": {"groupsize": 32, "scale_bits": 8}})"},
     {"int4", R"({"embedding:table4": {"scale_bits": 6}, "linear:table4": {"scale_bits": 6},
                  "calibration": {"rotate": true, "budget": "q4_k_m"}})"},
     {"int4-quick", R"({"embedding:table4": {"scale_bits": 6}, "linear:table4": {"scale_bits": 6},
                        "calibration": {"method": "quick", "rotate": true, "budget": "q4_k_m"}})"},
     {"int3", R"({"embedding:table3": {"scale_bits": 6}, "linear:table3": {"scale_bits": 6},
                  "calibration": {"rotate": true, "budget": "q3_k_m"}})"}});

const Names MethodNames = {"gptq", "quick"};
constexpr std::array DefaultTokens = {8192, 2048}; // By method.
const Names MixNames = {"q4_k_m", "q3_k_m"};

std::string readDevice(const JsonValue &options) {
  refuseUnknownKeys(options, {"accelerator"});
  constexpr std::array Devices = {"cpu", "cuda", ""};
  return Devices.at(choose(options["accelerator"], {"cpu", "cuda", "fast"}));
}

std::vector<JsonValue> readList(const JsonValue &value) {
  if (value && !value.isList())
    value.refuse("must be a list");
  std::vector<JsonValue> entries = value.elements();
  if (entries.size() > limits::MaxRecipePatterns)
    value.refuse("may have at most ", limits::MaxRecipePatterns, " entries");
  return entries;
}

std::string readPattern(const JsonValue &value) {
  std::string text = value.string();
  if (llvm::Error error = compileGlob(text).takeError())
    value.refuse("is not a glob: ", llvm::toString(std::move(error)).substr(0, 200));
  return text;
}

Calibration readCalibration(const JsonValue &options) {
  refuseUnknownKeys(options, {"method", "text_file", "tokens", "seed", "rotate", "budget"});
  const size_t method = options["method"] ? choose(options["method"], MethodNames) : 0;
  Calibration calibration{
      .method = static_cast<Calibration::Method>(method),
      .textPath = options["text_file"].string(""),
      .tokens = options["tokens"].count(limits::MaxCalibrationTokens, DefaultTokens.at(method)),
      .seed = options["seed"] ? options["seed"].integer(0, INT32_MAX) : 0,
      .rotates = options["rotate"].flag(false)};
  if (options["text_file"] && calibration.textPath.empty())
    options["text_file"].refuse("is empty; leave it out for the model to sample its own text");
  if (const JsonValue budget = options["budget"]; budget.isString())
    calibration.budget = static_cast<Calibration::Mix>(choose(budget, MixNames));
  else if (budget)
    calibration.budget = budget.integer(1, limits::MaxBufferBytes);
  return calibration;
}

nlohmann::json writeCalibration(const Calibration &calibration) {
  nlohmann::json json = {{"method", MethodNames[static_cast<size_t>(calibration.method)]},
                         {"tokens", calibration.tokens},
                         {"seed", calibration.seed}};
  if (calibration.rotates)
    json["rotate"] = true;
  if (!calibration.textPath.empty())
    json["text_file"] = calibration.textPath;
  if (const auto &budget = calibration.budget) {
    if (const auto *mix = std::get_if<Calibration::Mix>(&*budget))
      json["budget"] = MixNames[static_cast<size_t>(*mix)];
    else
      json["budget"] = std::get<int64_t>(*budget);
  }
  return json;
}

Override readOverride(const JsonValue &object) {
  Rules rules = readRules(object, {"match"}, {});
  Override override{readPattern(object["match"]), std::move(rules)};
  if (override.rules == Rules())
    object.refuse("changes nothing; give it 'precision', or a key for linears or the embedding");
  return override;
}

nlohmann::json writeOverride(const Override &override) {
  nlohmann::json json = writeRules(override.rules);
  json["match"] = override.match;
  return json;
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
    for (const auto &[name, json] : Presets)
      if (llvm::StringRef(flag).equals_insensitive(name))
        return parseRecipeJson(json, concat("the preset ", name));
    if (flag.find('{') == std::string_view::npos)
      fail("--quantize: ", quote(flag), " is neither a file, a JSON object, nor a preset (",
           listed(Presets, [](const auto &preset) { return preset.first; }), ")");
    return parseRecipeJson(flag, "--quantize");
  }
  noteInput(path);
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
  Recipe recipe{.rules =
                    readRules(root, {"executor", "overrides", "calibration", "tower"}, {"except"})};
  // An export's recipe spells out the default.
  if (auto &rule = recipe.rules.linear; rule && !rule->activations)
    rule->activations = recipe.rules.precision.activations.value_or(Activations::Int8);
  if (!root["executor"].isMissing())
    recipe.device = readDevice(root["executor"]);
  if (!root["calibration"].isMissing())
    recipe.calibration = readCalibration(root["calibration"]);
  if (const JsonValue tower = root["tower"]) {
    const bool isPreset = tower.isString() && choose(tower, {"int8"}) == 0;
    if (!isPreset && (!tower.isObject() || tower["tower"] || tower["calibration"]))
      tower.refuse("must be \"int8\", or a recipe without 'calibration'");
    recipe.tower = toJson(parseRecipeJson(isPreset ? std::string(Presets.front().second)
                                                   : nlohmann::json::parse(text)["tower"].dump(),
                                          origin + ": 'tower'"));
  }
  for (const JsonValue &entry : readList(root["precision"]["except"]))
    recipe.except.push_back(readPattern(entry));
  for (const JsonValue &entry : readList(root["overrides"]))
    recipe.overrides.push_back(readOverride(entry));
  return recipe;
}

Recipe parseRecipe(std::string_view quantizeFlag, std::string_view dtypeFlag) {
  Recipe recipe = quantizeFlag.empty() ? Recipe() : readFlag(quantizeFlag);
  if (!dtypeFlag.empty())
    recipe.rules.precision.dtype = parseDtypeFlag(dtypeFlag);
  return recipe;
}

Recipe recipeOfTower(const Recipe &recipe) {
  Recipe own{.rules = {.linear = recipe.rules.linear}};
  if (!recipe.tower.empty())
    own = parseRecipeJson(recipe.tower, "the recipe's 'tower'");
  else if (recipe.calibration)
    own = parseRecipeJson(Presets.front().second, "the preset int8");
  if (own.rules.precision == PrecisionRule())
    own.rules.precision = recipe.rules.precision;
  own.rules.embedding.reset();
  return own;
}

std::string toJson(const Recipe &recipe) {
  nlohmann::json json = writeRules(recipe.rules);
  if (!recipe.except.empty())
    json["precision"]["except"] = recipe.except;
  if (recipe.calibration)
    json["calibration"] = writeCalibration(*recipe.calibration);
  if (!recipe.tower.empty())
    json["tower"] = nlohmann::json::parse(recipe.tower);
  if (!recipe.device.empty())
    json["executor"]["accelerator"] = recipe.device;
  for (const Override &override : recipe.overrides)
    json["overrides"].push_back(writeOverride(override));
  return json.dump();
}

std::string toJson(const Override &override) { return writeOverride(override).dump(); }

} // namespace ingot
