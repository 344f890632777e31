#include "compiler/format/OldDescriptions.h"

#include <charconv>
#include <map>

namespace ingot {
namespace {

bool isRounding(std::string_view label) {
  return label.ends_with(".int8") || label.ends_with(".fp16") || label.ends_with(".bf16");
}

std::string plainName(const std::string &type) { return type == "q8" ? "int8" : type; }

std::string withoutSuffix(const std::string &label) { return label.substr(0, label.rfind('.')); }

std::vector<OpEntry> listOps(const Description &description) {
  std::vector<OpEntry> ops;
  std::map<std::string, std::pair<size_t, const StageEntry *>> places;
  std::map<std::string, std::string> caches;
  for (const StageEntry &stage : description.stages) {
    for (const ResultEntry &result : stage.results)
      if (result.place == "keys")
        caches[withoutSuffix(stage.name)] = plainName(result.type);
    for (const std::string &label : stage.ops)
      if (!isRounding(label) && places.try_emplace(label, ops.size(), &stage).second)
        ops.push_back({.name = label, .kvCache = caches[label]});
  }

  for (const TensorEntry &tensor : description.tensors) {
    for (const std::string &label : tensor.ops) {
      // The bias of a layer norm has no op of its own.
      const auto place = places.find(places.contains(label) ? label : withoutSuffix(label));
      if (place == places.end())
        continue;
      const auto [index, stage] = place->second;
      ops[index].weights = describe(tensor.format);
      ops[index].bytes += tensor.panels * tensor.panelBytes;
      if (tensor.isMatrix)
        ops[index].input = plainName(stage->input);
    }
  }
  if (!ops.empty() && !description.stages.back().results.empty())
    ops.back().output = description.stages.back().results.back().type;
  for (OpEntry &op : ops)
    if (op.name == "angles")
      op.input = "int32";
  return ops;
}

std::optional<int64_t> layerOf(std::string_view name) {
  constexpr std::string_view Prefix = "layers.";
  int64_t layer = 0;
  if (!name.starts_with(Prefix) ||
      std::from_chars(name.begin() + Prefix.size(), name.end(), layer).ec != std::errc())
    return std::nullopt;
  return layer;
}

} // namespace

void completeOldDescription(Description &description) {
  description.ops = listOps(description);
  for (TensorEntry &tensor : description.tensors)
    tensor.layer = layerOf(tensor.name);
  for (StageEntry &stage : description.stages)
    stage.layer = layerOf(stage.name);
}

} // namespace ingot
