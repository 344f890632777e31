#include "compiler/frontend/checkpoint/ModelClass.h"

#include "compiler/frontend/model/Family.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

constexpr std::string_view OnlyKnownHeads =
    "; of the models that give scores, Ingot runs those whose class in 'architectures' is a "
    "...ForSequenceClassification";

constexpr auto ScoringWords =
    std::to_array<std::string_view>({"Classif", "Critic", "ForScore", "MultipleChoice",
                                     "QuestionAnswering", "Ranking", "Regression", "Reward"});

/// The modules that such classes have in place of "lm_head".
constexpr auto ScoringHeads = std::to_array<std::string_view>(
    {"classifier", "qa_outputs", "regression_layer", "reward_head", "score", "score_head"});

/// The keys of "auto_map" that decide what loads as the language model.
constexpr auto LoaderKeys = std::to_array<std::string_view>(
    {"AutoConfig", "AutoModel", "AutoModelForCausalLM", "AutoModelForImageTextToText",
     "AutoModelForSequenceClassification"});

bool isWithin(std::string_view tensor, std::string_view module) {
  return concat(".", tensor).find(concat(".", module, ".")) != std::string::npos;
}

/// Of "OWNER/NAME--modeling_phi3.Phi3ForCausalLM", it is "modeling_phi3".
std::string pythonModuleOf(std::string reference) {
  if (const size_t dashes = reference.rfind("--"); dashes != std::string::npos)
    reference.erase(0, dashes + 2);
  return reference.substr(0, reference.rfind('.'));
}

} // namespace

bool isClassifierClass(const JsonValue &className) {
  return className.string("").ends_with("ForSequenceClassification");
}

bool isClassifier(const JsonValue &config) {
  const JsonValue classes = config["architectures"];
  return classes.isList() && std::ranges::any_of(classes.elements(), isClassifierClass);
}

void refuseScoringClass(const JsonValue &className) {
  if (isClassifierClass(className))
    return;
  const std::string name = className.string("");
  for (const std::string_view word : ScoringWords)
    if (name.find(word) != std::string::npos)
      className.refuse("is ", quote(name), OnlyKnownHeads);
}

void refuseScoringModel(const JsonValue &config, const std::vector<std::string> &tensorNames) {
  if (const JsonValue classes = config["architectures"]; classes.isList())
    std::ranges::for_each(classes.elements(), refuseScoringClass);
  if (isClassifier(config) ||
      std::ranges::any_of(tensorNames, [](auto &name) { return isWithin(name, "lm_head"); }))
    return;
  for (const std::string &name : tensorNames)
    for (const std::string_view head : ScoringHeads)
      if (isWithin(name, head))
        fail(config.origin(), ": the model has the tensor ", quote(name), " in place of a head",
             OnlyKnownHeads);
}

void refuseOwnCode(const JsonValue &config, const FamilyEntry &family) {
  for (const std::string_view key : LoaderKeys) {
    const JsonValue code = config["auto_map"][key];
    if (!code || (key.ends_with("Classification") && !isClassifier(config)))
      continue;
    const std::string module = pythonModuleOf(code.string());
    if (module != concat("modeling_", family.publishedCode) &&
        module != concat("configuration_", family.publishedCode))
      code.refuse("is ", quote(code.string()),
                  ": the model has code of its own, which Ingot does not run. If that code "
                  "computes what transformers' own ",
                  quote(config["model_type"].string()),
                  " does, give --params-path a copy of this file without 'auto_map'");
  }
}

} // namespace ingot
