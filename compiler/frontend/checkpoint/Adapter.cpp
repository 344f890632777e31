// For a module M, PEFT saves some of these:
//
//   M.lora_A.weight, M.lora_B.weight        a linear gains B A
//   M.lora_embedding_A, M.lora_embedding_B  an embedding gains the transpose of B A
//   M.lora_B.bias                           the bias gains this, by the same factor
//   M.lora_magnitude_vector                 DoRA: the length of each output's weights after that
//   M.weight, M.base_layer.weight           a new weight, or with "bias" a new bias
//   M.token_adapter.trainable_tokens_delta  new rows for some tokens, and not a change to them
#include "compiler/frontend/checkpoint/Adapter.h"

#include "compiler/frontend/files/LowRank.h"
#include "compiler/frontend/files/ReplacedRows.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace ingot {
namespace {

/// What lies around the base model depends on the class that was trained and on the version of
/// transformers, so it need not be what the checkpoint has.
constexpr auto Wrappers = std::to_array<std::string_view>(
    {"_orig_mod.", "base_model.", "bert.", "distilbert.", "language_model.", "model.", "module.",
     "mpnet.", "nomic_bert.", "pretrained_model.", "roberta.", "transformer."});

/// What comes between a module and "weight" in the name of a replacement, best first. The last two
/// are the base's own weight, and the first two can be a copy that only this module reads.
constexpr auto Holders = std::to_array<std::string_view>(
    {".", ".modules_to_save.", ".base_layer.", ".original_module."});

constexpr std::string_view TrainedRows = ".token_adapter.trainable_tokens_delta";

std::string unwrapped(std::string_view name) {
  const auto comesFirst = [&](std::string_view wrapper) { return name.starts_with(wrapper); };
  while (std::ranges::any_of(Wrappers, comesFirst))
    name.remove_prefix(name.find('.') + 1);
  return std::string(name);
}

/// The name under which `config` knows the module that has `array` as its `part`.
std::string trainedName(const StoredArray &array, std::string_view part) {
  constexpr std::string_view Peft = "base_model.model.";
  const std::string name = array.name.substr(0, array.name.size() - part.size());
  return name.starts_with(Peft) ? name.substr(Peft.size()) : name;
}

std::string_view firstPart(std::string_view name) { return name.substr(0, name.find('.')); }

void eraseWithin(StoredArrays &arrays, const std::string &prefix) {
  for (auto entry = arrays.lower_bound(prefix);
       entry != arrays.end() && entry->first.starts_with(prefix);)
    entry = arrays.erase(entry);
}

} // namespace

Adapter::Adapter(AdapterConfig config, const StoredArrays &stored) : config(std::move(config)) {
  for (const auto &[name, array] : stored) {
    if (name.size() > limits::MaxTensorNameBytes)
      array.refuse("has a name of more than ", limits::MaxTensorNameBytes, " bytes");
    std::string key = unwrapped(name);
    if (key.ends_with(".lora_magnitude_vector.weight"))
      key.resize(key.rfind('.'));
    if (const size_t at = key.find(".token_adapter.base_layer."); at != std::string::npos)
      key.erase(at, std::strlen(".token_adapter"));
    if (const auto [entry, isNew] = arrays.emplace(key, array); !isNew)
      array.refuse("is for the same place as ", quote(entry->second.name));
  }
}

const StoredArray *Adapter::find(std::string_view name) const {
  const auto entry = arrays.find(name);
  return entry == arrays.end() ? nullptr : &entry->second;
}

std::optional<int64_t> Adapter::vocabSize() const {
  return rowsOfAny(
      {"embed_tokens", "wte", "lm_head", "embeddings.word_embeddings", "embeddings.tok_embeddings"},
      limits::MaxVocabSize);
}

std::optional<int64_t> Adapter::labelCount() const {
  return rowsOfAny({"score", "classifier", "classifier.out_proj"}, limits::MaxLayerWidth);
}

std::optional<int64_t> Adapter::rowsOfAny(std::initializer_list<const char *> modules,
                                          int64_t most) const {
  for (const char *module : modules)
    for (const std::string_view holder : Holders)
      if (const StoredArray *table = find(concat(module, holder, "weight"))) {
        const int64_t rows = floatTensor(*table)->rows;
        if (rows > most)
          table->refuse("has more than ", most, " rows");
        return rows;
      }
  return std::nullopt;
}

bool Adapter::touches(std::string_view module) const {
  const std::string prefix = concat(module, ".");
  const auto next = arrays.lower_bound(prefix);
  return next != arrays.end() && next->first.starts_with(prefix);
}

void Adapter::tie(const std::string &embedding, const std::string &head) {
  // The head gets the embedding's trained rows, unless it has some of its own.
  if (const StoredArray *rows = find(concat(embedding, TrainedRows)))
    arrays.emplace(concat(head, TrainedRows), *rows);
  if (config.keepsTie) {
    checkTie(embedding, head);
    tiedHeads.insert(head);
  }
  // PEFT loads a new weight into the shared matrix, unless the module has a copy of its own.
  for (const auto &[module, other] : {std::pair(embedding, head), std::pair(head, embedding)}) {
    const StoredArray *shared = find(module + ".weight");
    if (shared != nullptr && config.savesWhole(trainedName(*shared, ".weight")))
      shared = nullptr;
    for (const char *name : {".base_layer.weight", ".original_module.weight"})
      if (shared == nullptr)
        shared = find(module + name);
    if (shared != nullptr)
      arrays.emplace(other + ".original_module.weight", *shared);
  }
}

/// With `ensure_weight_tying`, PEFT trains one change for both and saves it twice.
void Adapter::checkTie(const std::string &embedding, const std::string &head) const {
  const auto areSame = [&](const char *ofEmbedding, const char *ofHead, bool transposes) {
    const StoredArray *first = find(embedding + ofEmbedding);
    const StoredArray *second = find(head + ofHead);
    if (first == nullptr || second == nullptr)
      return first == second;
    return areEqual(*floatTensor(transposes ? first->transposed() : *first), *floatTensor(*second));
  };
  if (!areSame(".weight", ".weight", false) ||
      !areSame(".lora_embedding_A", ".lora_B.weight", true) ||
      !areSame(".lora_embedding_B", ".lora_A.weight", true))
    config.json["ensure_weight_tying"].refuse("is set, but the adapter's tensors for ",
                                              quote(embedding), " and ", quote(head), " differ");
}

bool Adapter::changesBias(const std::string &module) const { return biasFactors.contains(module); }

std::optional<StoredArray> Adapter::replace(const std::string &name) {
  const size_t dot = name.rfind('.');
  std::optional<StoredArray> replacement;
  for (const std::string_view holder : Holders)
    if (const auto entry =
            arrays.extract(concat(name.substr(0, dot), holder, name.substr(dot + 1)));
        entry && !replacement)
      replacement = entry.mapped();
  changes += replacement.has_value();
  return replacement;
}

SharedTensor Adapter::take(const std::string &name, const std::vector<int64_t> &shape,
                           const StoredArray &companion, bool transposes) {
  const auto entry = arrays.extract(name);
  if (!entry)
    companion.refuse("comes without ", quote(name));
  const StoredArray &array = entry.mapped();
  if (array.shape != shape)
    array.refuse("has the shape ", describeShape(array.shape), ", but the base model and ",
                 config.json.origin(), " imply ", describeShape(shape));
  return floatTensor(transposes ? array.transposed() : array);
}

SharedTensor Adapter::apply(const std::string &name, SharedTensor tensor) {
  const std::string module = name.substr(0, name.rfind('.'));
  if (name.ends_with(".weight"))
    return applyToMatrix(module, withTrainedRows(module, std::move(tensor)));
  const auto factor = biasFactors.find(module);
  if (factor == biasFactors.end())
    return tensor;
  const StoredArray bias = *find(module + ".lora_B.bias");
  const SharedTensor change = take(module + ".lora_B.bias", {tensor->columns}, bias);
  return addLowRank(std::move(tensor), tensorOf({1}), change, factor->second, FloatType::F32);
}

SharedTensor Adapter::withTrainedRows(const std::string &module, SharedTensor base) {
  const std::string name = concat(module, TrainedRows);
  if (find(name) == nullptr)
    return base;
  const StoredArray array = *find(name);
  const std::vector<int64_t> tokens =
      config.trainedTokensOf(trainedName(array, TrainedRows), base->rows);
  SharedTensor rows = take(name, {std::ssize(tokens), base->columns}, array);
  const auto *ownType = std::get_if<FloatType>(&base->format);
  const FloatType type = ownType != nullptr ? *ownType : wideType;
  ++changes;
  hasTrainedRows = true;
  return replaceRows(std::move(base), tokens, std::move(rows), type);
}

SharedTensor Adapter::applyToMatrix(const std::string &module, SharedTensor base) {
  const bool isTable = find(module + ".lora_embedding_A") != nullptr;
  const std::string_view firstName = isTable ? ".lora_embedding_A" : ".lora_A.weight";
  if (find(concat(module, firstName)) == nullptr)
    return base;
  const StoredArray first = *find(concat(module, firstName));
  const std::string trained = trainedName(first, firstName);
  if (!config.targets(trained) && !tiedHeads.contains(module)) {
    untargeted.insert(trained);
    eraseWithin(arrays, module + ".lora_");
    return base;
  }

  const int64_t rank = config.rankOf(trained);
  const int64_t inputs = isTable ? base->rows : base->columns;
  const int64_t outputs = isTable ? base->columns : base->rows;
  const SharedTensor a = take(concat(module, firstName), {rank, inputs}, first, isTable);
  const SharedTensor b = take(module + (isTable ? ".lora_embedding_B" : ".lora_B.weight"),
                              {outputs, rank}, first, isTable);
  const float factor = config.factorOf(trained);
  const auto *ownType = std::get_if<FloatType>(&base->format);
  const FloatType type = ownType != nullptr ? *ownType : wideType;
  SharedTensor merged = addLowRank(std::move(base), isTable ? a : b, isTable ? b : a, factor, type);
  if (config.isDora)
    merged = withLengths(merged, *take(module + ".lora_magnitude_vector", {outputs}, first),
                         isTable ? Axis::Columns : Axis::Rows);
  if (config.hasLoraBias) {
    if (find(module + ".lora_B.bias") == nullptr)
      first.refuse("comes without the bias that 'lora_bias' calls for");
    biasFactors[module] = factor;
  }
  ++changes;
  return merged;
}

void Adapter::finish(const FoundTensors &leftOut) {
  std::set<std::string> towers;
  for (const auto &[name, tensor] : leftOut)
    towers.emplace(firstPart(unwrapped(name)));
  for (const auto &[name, array] : arrays)
    if (!towers.contains(std::string(firstPart(name))))
      array.refuse("has no place in the base model, with the options of ", config.json.origin());
  if (!arrays.empty())
    notices.push_back(concat("leaving out the adapter's changes to ",
                             quote(firstPart(arrays.begin()->first)),
                             ", which is no part of the language model"));
  if (const JsonValue tokens = config.json["trainable_token_indices"];
      !hasTrainedRows && tokens && !(tokens.isList() && tokens.elements().empty()))
    tokens.refuse("is set, but the adapter has no rows for those tokens");
  if (changes == 0)
    fail(config.json.origin(), ": the adapter changes nothing in the language model");
  if (!untargeted.empty())
    notices.push_back(
        concat(config.json.origin(), " does not target ", quote(*untargeted.begin()),
               untargeted.size() > 1 ? concat(" and ", untargeted.size() - 1, " more") : "",
               "; leaving out what the adapter has for that, as PEFT does"));
}

} // namespace ingot
