#include "compiler/frontend/model/TensorMap.h"

#include "compiler/frontend/files/Elements.h"
#include "compiler/frontend/files/Hadamard.h"

#include <algorithm>

namespace ingot {
namespace {

std::string_view spelling(const StoredName &name, Naming naming) {
  if (naming == Naming::HuggingFace)
    return name.huggingFace;
  return naming == Naming::Gguf ? name.gguf : name.meta;
}

std::string andMore(const FoundTensors &tensors) {
  return quote(tensors.begin()->first) +
         (tensors.size() > 1 ? concat(" and ", tensors.size() - 1, " more") : "");
}

} // namespace

TensorMap::TensorMap(Model &model, FoundTensors found, Naming naming, std::string weightsOrigin,
                     std::string configOrigin, std::vector<std::string> &notices,
                     WeightPatch *patch)
    : config(model.config), naming(naming), hasDrafter(model.config.hasDrafter),
      ngrams(model.config.ngrams), tensors(model.tensors), found(std::move(found)),
      weightsOrigin(std::move(weightsOrigin)), configOrigin(std::move(configOrigin)),
      notices(notices), patch(patch) {}

std::string TensorMap::scoped(std::string_view name) const {
  return layer ? concat("layers.", *layer, ".", name) : std::string(name);
}

std::string TensorMap::stem(const StoredName &stored) const {
  const std::string_view name = spelling(stored, naming);
  if (layer)
    return concat(layerPrefix, name);
  return name.starts_with(usualRoot) ? concat(root, name.substr(usualRoot.size()))
                                     : std::string(name);
}

bool TensorMap::has(const StoredName &stored) const {
  return found.contains(stem(stored) + ".weight");
}

/// What comes before `name` in the only stored name that ends with it.
std::optional<std::string> TensorMap::pathTo(std::string_view name) const {
  const std::string end = concat(".", name, ".weight");
  std::vector<std::string> paths;
  for (const auto &[stored, tensor] : found)
    if (("." + stored).ends_with(end))
      paths.push_back(stored.substr(0, stored.size() + 1 - end.size()));
  return paths.size() == 1 ? std::optional(paths.front()) : std::nullopt;
}

std::string TensorMap::withinModel(const std::string &stored) const {
  for (const std::string &path : {root, headPath})
    if (stored.starts_with(path))
      return stored.substr(path.size());
  return stored;
}

/// Gives each of two tied modules a matrix of its own, if the patch may tell them apart.
bool TensorMap::untieForPatch(const std::string &embedding, const std::string &head) {
  if (patch == nullptr || !config.tiesHead ||
      !(patch->touches(withinModel(embedding)) || patch->touches(withinModel(head))))
    return false;
  const auto first = found.find(embedding + ".weight");
  const auto second = found.find(head + ".weight");
  if (first == found.end() && second == found.end())
    return false;
  if (second == found.end())
    found.emplace(head + ".weight", first->second);
  else if (first == found.end())
    found.emplace(embedding + ".weight", second->second);
  else if (!areEqual(*first->second.open(), *second->second.open()))
    return false;
  patch->tie(withinModel(embedding), withinModel(head));
  return true;
}

SharedTensor TensorMap::take(const std::string &stored, int64_t rows, int64_t columns,
                             bool isTransposed) {
  if (const auto array = patch ? patch->replace(withinModel(stored)) : std::nullopt)
    found[stored] = {.file = array->file->path().string(), .array = *array};
  const auto entry = found.extract(stored);
  if (entry.empty())
    fail(weightsOrigin, ": tensor ", quote(stored), " is missing");
  const std::string &file = entry.mapped().file;
  // A packed linear is laid out alike, whichever way its float original was.
  isTransposed = isTransposed && !entry.mapped().tensor;
  SharedTensor tensor =
      isTransposed ? floatTensor(entry.mapped().array.transposed()) : entry.mapped().open();
  const auto shape = [&](int64_t height, int64_t width) {
    if (isTransposed)
      std::swap(height, width);
    return height == 1 ? concat("[", width, "]") : concat("[", height, ", ", width, "]");
  };
  if (tensor->rows != rows || tensor->columns != columns)
    fail(file, ": tensor ", quote(stored), " has the shape ", shape(tensor->rows, tensor->columns),
         ", but ", configOrigin, " implies ", shape(rows, columns));
  if (rows == 1 && !std::holds_alternative<FloatType>(tensor->format))
    fail(file, ": tensor ", quote(stored), " is a quantized vector, which is not implemented");
  return patch ? patch->apply(withinModel(stored), std::move(tensor)) : tensor;
}

SharedTensor TensorMap::takeWeight(const StoredName &stored, int64_t rows, int64_t columns,
                                   bool isTransposed) {
  if (spelling(stored, naming).empty())
    fail(configOrigin, ": a ", config.family,
         " model is not implemented under the tensor names of ", weightsOrigin,
         "; use its Hugging Face checkpoint");
  ownPrefixes.insert(stem(stored) + ".");
  return take(stem(stored) + ".weight", rows, columns, isTransposed);
}

void TensorMap::findRoot(std::string_view embedding) {
  if (naming == Naming::HuggingFace) {
    const size_t rootLength = embedding.find('.') + 1;
    usualRoot = embedding.substr(0, rootLength);
    root = pathTo(embedding.substr(rootLength)).value_or(headPath + usualRoot);
  }
  // In the other formats, all tensors are the model's.
  if (naming != Naming::HuggingFace || !root.empty())
    ownPrefixes.insert(root);
}

void TensorMap::embedding(const StoredName &stored) {
  findRoot(stored.huggingFace);
  table("embedding", stored, config.vocabSize);
}

void TensorMap::embeddingAndHead(const StoredName &embedding, const StoredName &usualHead) {
  if (naming == Naming::HuggingFace)
    headPath = pathTo(usualHead.huggingFace).value_or("");
  const std::string headName = concat(headPath, usualHead.huggingFace);
  const StoredName head{headName, usualHead.gguf, usualHead.meta};
  if (!config.hasLogits() && config.head.kind != Head::Kind::YesOrNo) {
    this->embedding(embedding);
    leaveOut(head);
    return;
  }
  findRoot(embedding.huggingFace);
  ownPrefixes.insert(stem(head) + ".");

  const bool isUntied = untieForPatch(stem(embedding), stem(head));
  const bool mayBeTied = config.tiesHead || naming != Naming::HuggingFace;
  table("embedding", mayBeTied && !has(embedding) && has(head) ? head : embedding,
        config.vocabSize);
  if (mayBeTied && !has(head))
    return;
  table("head", head, config.vocabSize);
  // Several formats store a tied matrix twice.
  if (areEqual(*tensors["head"], *tensors["embedding"]))
    tensors.erase("head");
  else if (config.tiesHead && !isUntied)
    notices.push_back(configOrigin + " ties the head to the embedding, but the two stored tensors "
                                     "differ; using both");
}

void TensorMap::forEachLayer(const StoredName &layers, const std::function<void()> &body) {
  layersPrefix = stem(layers) + ".";
  ownPrefixes.insert(layersPrefix);
  for (int64_t index = 0; index < config.layers; ++index) {
    layer = index;
    layerPrefix = concat(layersPrefix, index, ".");
    body();
  }
  layer.reset();
}

void TensorMap::inLayer(int64_t index, const StoredName &stored,
                        const std::function<void()> &body) {
  layerPrefix = stem(stored) + ".";
  layer = index;
  body();
  layer.reset();
}

void TensorMap::takeDrafter(const std::function<void()> &body) {
  const std::set<std::string> prefixes = ownPrefixes;
  try {
    body();
    hasDrafter = true;
  } catch (const Error &error) {
    layer.reset();
    notices.push_back(concat("leaving out the model's own drafter: ", error.what()));
  }
  ownPrefixes = prefixes;
}

void TensorMap::table(std::string_view name, const StoredName &stored, int64_t rows,
                      int64_t width) {
  tensors[scoped(name)] = takeWeight(stored, rows, width != 0 ? width : config.dim);
}

void TensorMap::rmsNorm(std::string_view name, const StoredName &stored, int64_t width) {
  tensors[scoped(name)] = takeWeight(stored, 1, width != 0 ? width : config.dim);
}

void TensorMap::layerNorm(std::string_view name, const StoredName &stored, bool hasBias,
                          int64_t width) {
  rmsNorm(name, stored, width);
  width = tensors[scoped(name)]->columns;
  tensors[scoped(name) + ".bias"] =
      hasBias ? take(stem(stored) + ".bias", 1, width) : tensorOf(std::vector<float>(width));
}

void TensorMap::linear(std::string_view name, const StoredName &stored, const Linear &shape) {
  tensors[scoped(name)] = takeWeight(stored, shape.outputs, shape.inputs, shape.isTransposed);
  const std::string bias = stem(stored) + ".bias";
  const auto entry = found.find(bias);
  if (naming != Naming::HuggingFace && layer && linears.emplace(name).second &&
      entry != found.end())
    biased.emplace(name);
  const bool hasBias = shape.hasBias || biased.contains(name);
  if (!hasBias && patch && patch->changesBias(withinModel(stem(stored)))) {
    tensors[scoped(name) + ".bias"] =
        patch->apply(withinModel(bias), tensorOf(std::vector<float>(shape.outputs)));
  }
  if (hasBias) {
    tensors[scoped(name) + ".bias"] = take(bias, 1, shape.outputs);
  } else if (entry != found.end()) {
    // Old GPTQ files give every linear a bias, of zeros where the model has none.
    const SharedTensor values = entry->second.open();
    if (values->rows == 1 &&
        std::ranges::all_of(readAll(*values), [](float value) { return value == 0; }))
      found.erase(entry);
  }
}

void TensorMap::vector(std::string_view name, const StoredName &stored, int64_t length) {
  tensors[scoped(name)] = take(stem(stored), 1, length);
}

std::vector<float> TensorMap::values(const StoredName &stored, int64_t length, int64_t rows) {
  return readAll(*take(stem(stored), rows, length));
}

std::vector<float> TensorMap::flatValues(const StoredName &stored, int64_t count) {
  if (const auto entry = found.find(stem(stored)); entry != found.end()) {
    FoundTensor &flat = entry->second;
    if (flat.tensor) {
      flat.tensor = tensorOf(readAll(*flat.tensor));
    } else if (StoredArray &array = flat.array; array.strides == rowMajorStrides(array.shape)) {
      array.shape = {elementCount(array.shape)};
      array.strides = {1};
    }
  }
  return values(stored, count);
}

std::vector<int64_t> TensorMap::integers(const StoredName &stored, int64_t length) {
  const auto entry = found.extract(stem(stored));
  if (entry.empty())
    fail(weightsOrigin, ": tensor ", quote(stem(stored)), " is missing");
  const Elements elements(entry.mapped().array);
  elements.expect("I64", length);
  std::vector<int64_t> values(length);
  for (int64_t i = 0; i < length; ++i)
    values[i] = elements.at<int64_t>(i);
  return values;
}

void TensorMap::define(std::string_view name, std::vector<float> values, int64_t rows) {
  tensors[scoped(name)] = tensorOf(std::move(values), rows);
}

void TensorMap::convolution(std::initializer_list<Part> parts, const StoredName &stored,
                            int64_t taps, bool hasBias, int64_t dilation) {
  // PyTorch has an axis for the inputs of each column, which are one.
  if (const auto entry = found.find(stem(stored) + ".weight"); entry != found.end()) {
    if (StoredArray &array = entry->second.array;
        !entry->second.tensor && array.shape.size() == 3 && array.shape[1] == 1) {
      array.shape.erase(array.shape.begin() + 1);
      array.strides.erase(array.strides.begin() + 1);
    }
  }
  int64_t columns = 0;
  for (const Part &part : parts)
    columns += part.outputs;
  const std::vector<float> all = readAll(*takeWeight(stored, columns, taps));
  const std::vector<float> bias =
      hasBias ? readAll(*take(stem(stored) + ".bias", 1, columns)) : std::vector<float>();
  int64_t first = 0;
  for (const auto &[name, width] : parts) {
    std::vector<float> byTap(((taps - 1) * dilation + 1) * width);
    for (int64_t i = 0; i < taps * width; ++i)
      byTap[i / width * dilation * width + i % width] = all[(first + i % width) * taps + i / width];
    define(name, std::move(byTap));
    if (hasBias)
      define(concat(name, ".bias"), {bias.begin() + first, bias.begin() + first + width});
    first += width;
  }
}

void TensorMap::hashedTables(const StoredName &stored, int64_t width,
                             std::span<const HashedRows> parts) {
  const auto takeAll = [&](const std::string &name) {
    const auto entry = found.find(name);
    return take(name, entry == found.end() ? 0 : entry->second.open()->rows, width);
  };
  const auto shardName = [&](size_t number) {
    return concat(stem(stored), ".shard_", number, ".weight");
  };
  std::vector<SharedTensor> shards;
  while (found.contains(shardName(shards.size()))) {
    const std::string name = shardName(shards.size());
    const SharedTensor shard = takeAll(name);
    if (!shards.empty() &&
        (shards.back()->rows != shards.front()->rows || shard->rows > shards.front()->rows ||
         shard->format != shards.front()->format))
      fail(weightsOrigin, ": tensor ", quote(name), " does not fit the shards before it");
    shards.push_back(shard);
  }
  const SharedTensor whole =
      shards.empty() ? takeAll(stem(stored) + ".weight") : join(std::move(shards), Axis::Rows);
  for (const auto &[name, first, count, multipliers, boundary] : parts) {
    if (first < 0 || count < 1 || count > INT32_MAX || first > whole->rows - count)
      fail(weightsOrigin, ": the table ", quote(stem(stored)), " has ", whole->rows,
           " rows, but a hash is to pick among ", count, " from row ", first, " on");
    tensors[scoped(name)] = rowRange(whole, first, count);
    ngrams.push_back({scoped(name) + ".ids", multipliers, static_cast<uint32_t>(count), boundary});
  }
}

void TensorMap::sideBySide(std::string_view name, std::initializer_list<StoredName> stored,
                           const Linear &shape) {
  std::vector<SharedTensor> parts;
  for (const StoredName &each : stored) {
    parts.push_back(takeWeight(each, shape.outputs, shape.inputs));
    if (!std::holds_alternative<FloatType>(parts.back()->format))
      fail(weightsOrigin, ": tensor ", quote(stem(each)),
           " is quantized, which is not implemented");
  }
  tensors[scoped(name)] = join(std::move(parts), Axis::Columns);
}

void TensorMap::stacked(std::string_view name, const StoredName &stored, int64_t experts,
                        const Linear &shape, const StoredName &bias) {
  if (const auto entry = found.find(stem(stored)); entry != found.end() && !entry->second.tensor) {
    StoredArray array = entry->second.array;
    std::vector<int64_t> expected = {experts, shape.outputs, shape.inputs};
    if (shape.isTransposed)
      std::swap(expected[1], expected[2]);
    if (array.shape != expected)
      array.refuse("has the shape ", describeShape(array.shape), ", but ", configOrigin,
                   " implies ", describeShape(expected));
    std::vector<SharedTensor> parts(experts);
    for (int64_t expert = 0; expert < experts; ++expert)
      parts[expert] =
          floatTensor(shape.isTransposed ? array.at(expert).transposed() : array.at(expert));
    entry->second.tensor = join(std::move(parts), Axis::Rows);
  }
  tensors[scoped(name)] = take(stem(stored), experts * shape.outputs, shape.inputs);
  if (shape.hasBias)
    tensors[scoped(name) + ".bias"] = tensorOf(readAll(*take(stem(bias), experts, shape.outputs)));
}

void TensorMap::separateExperts(std::string_view name, std::string_view before,
                                std::string_view after, const Linear &shape) {
  std::vector<SharedTensor> parts;
  for (int64_t expert = 0; expert < config.mixture.experts; ++expert) {
    const std::string stored = concat(before, expert, after);
    linear(name, {stored}, shape);
    parts.push_back(tensors.at(scoped(name)));
    if (!commonFormat(parts.back()->format, parts.front()->format) ||
        !parts.back()->inputOrder.empty() || tensors.contains(scoped(name) + ".bias"))
      fail(weightsOrigin,
           ": the experts of a layer need one type, with no act-order and no bias, but ",
           quote(stem({stored})), " has another");
  }
  tensors[scoped(name)] = join(std::move(parts), Axis::Rows);
}

void TensorMap::ignore(const StoredName &stored) { found.erase(stem(stored)); }

void TensorMap::leaveOut(const StoredName &module) {
  for (const char *end : {".weight", ".bias"})
    leftOut.insert(found.extract(stem(module) + end));
}

void TensorMap::selectOutputs(std::string_view name, std::string_view source,
                              const std::vector<int64_t> &order) {
  tensors[scoped(name)] = selectRows(tensors.at(scoped(source)), order);
  if (const auto bias = tensors.find(scoped(source) + ".bias"); bias != tensors.end())
    tensors[scoped(name) + ".bias"] = selectElements(bias->second, order);
}

void TensorMap::split(std::string_view name, std::initializer_list<Part> parts, int64_t blocks) {
  const int64_t blockLength = tensors.at(scoped(name))->rows / blocks;
  int64_t first = 0;
  for (const Part &part : parts) {
    const int64_t share = part.outputs / blocks;
    std::vector<int64_t> order(part.outputs);
    for (int64_t i = 0; i < part.outputs; ++i)
      order[i] = first + i / share * blockLength + i % share;
    selectOutputs(part.name, name, order);
    first += share;
  }
  tensors.erase(scoped(name));
  tensors.erase(scoped(name) + ".bias");
}

void TensorMap::reorderElements(std::string_view name, const std::vector<int64_t> &order) {
  tensors[scoped(name)] = selectElements(tensors.at(scoped(name)), order);
}

void TensorMap::pairsToHalves(std::string_view name) {
  const int64_t headDim = config.headDim;
  const int64_t half = headDim / 2;
  std::vector<int64_t> order(tensors.at(scoped(name))->rows);
  for (int64_t i = 0; i < std::ssize(order); ++i)
    order[i] = i / headDim * headDim + i % half * 2 + i % headDim / half;
  selectOutputs(name, name, order);
}

void TensorMap::repeat(std::string_view name, int64_t copies) {
  tensors[scoped(name)] = join(std::vector(copies, tensors.at(scoped(name))), Axis::Rows);
}

void TensorMap::transpose(std::string_view name, int64_t count) {
  tensors[scoped(name)] = transposeEach(tensors.at(scoped(name)), count);
}

void TensorMap::rotateInputs(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    tensors[scoped(name)] = forRotatedInput(tensors.at(scoped(name)));
}

void TensorMap::offsetNorm(std::string_view name, const StoredName &stored, int64_t width) {
  rmsNorm(name, stored, width);
  if (naming == Naming::HuggingFace)
    addOne(name);
}

void TensorMap::addOne(std::string_view name) {
  SharedTensor &tensor = tensors.at(scoped(name));
  std::vector<float> values = readAll(*tensor);
  for (float &value : values)
    value += 1;
  tensor = tensorOf(std::move(values), tensor->rows);
}

void TensorMap::finish() {
  // Further layers of a drafter, and its copies of the embedding and the head.
  for (int64_t index = config.layers; index < config.layers + config.predictionLayers; ++index)
    std::erase_if(found, [start = concat(layersPrefix, index, ".")](const auto &entry) {
      return entry.first.starts_with(start);
    });
  FoundTensors unexpected = found;
  std::erase_if(unexpected, [&](const auto &entry) {
    return std::ranges::none_of(
        ownPrefixes, [&](const std::string &prefix) { return entry.first.starts_with(prefix); });
  });
  if (!unexpected.empty())
    fail(unexpected.begin()->second.file, ": unexpected tensor ", andMore(unexpected), "; the ",
         config.family, " model that ", configOrigin,
         " describes has no use for it. Correct the description, or remove the tensor");
  leftOut.insert(found.begin(), found.end());
  if (patch != nullptr)
    patch->finish(leftOut);
  if (!found.empty())
    notices.push_back(concat(weightsOrigin, ": leaving out the tensor ", andMore(found),
                             ", which the language model does not use"));
}

} // namespace ingot
