#include "compiler/frontend/checkpoint/FileChoice.h"

#include "compiler/frontend/files/ByteReader.h"
#include "compiler/frontend/files/JsonValue.h"

#include <algorithm>
#include <array>
#include <functional>
#include <set>

namespace ingot {
namespace {

/// The names that tools give their checkpoints, best first.
constexpr auto UsualNames = std::to_array<std::string_view>(
    {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
     "pytorch_model.bin.index.json", "consolidated.safetensors", "consolidated.00.pth",
     "model.pth"});

bool isNumber(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= '0' && letter <= '9'; });
}

/// Where the number of a shard stands in its file's name.
struct ShardNumber {
  size_t position = 0;
  size_t digits = 0; ///< 0 if the name is not a shard's.
  int first = 0;
  int total = 0; ///< 0 if the name does not say.
};

ShardNumber findShardNumber(const std::string &name) {
  constexpr std::string_view Meta = "consolidated.";
  if (name.size() == Meta.size() + 6 && name.starts_with(Meta) && name.ends_with(".pth") &&
      isNumber(name.substr(Meta.size(), 2)))
    return {.position = Meta.size(), .digits = 2};
  const size_t of = name.rfind("-of-");
  if (of != std::string::npos && of >= 5 && of + 9 < name.size() &&
      isNumber(name.substr(of - 5, 5)) && isNumber(name.substr(of + 4, 5)))
    return {
        .position = of - 5, .digits = 5, .first = 1, .total = std::stoi(name.substr(of + 4, 5))};
  return {};
}

std::string shardName(std::string name, const ShardNumber &number, int index) {
  const std::string padded = std::to_string(100000 + number.first + index);
  return name.replace(number.position, number.digits, padded.substr(padded.size() - number.digits));
}

} // namespace

bool isProjectorFile(std::string_view name) {
  const std::string lower = lowerCase(name);
  return lower.ends_with(".gguf") && lower.find("mmproj") != std::string::npos;
}

std::vector<std::string> projectorFiles(std::vector<std::string> names) {
  std::erase_if(names, std::not_fn(isProjectorFile));
  std::ranges::sort(names, {}, [](const std::string &name) {
    return std::pair(lowerCase(name).find("f16") == std::string::npos, name);
  });
  return names;
}

bool mayHoldWeights(std::string_view fileName) {
  const std::string name = lowerCase(fileName);
  for (const char *other : {".", "tok", "training_args", "optimizer", "scheduler", "rng_state"})
    if (name.starts_with(other))
      return false;
  return !isProjectorFile(name) &&
         std::ranges::any_of(std::array{".safetensors", ".gguf", ".pth", ".pt", ".bin"},
                             [&](const char *suffix) { return name.ends_with(suffix); });
}

bool isAdapterFile(std::string_view name) {
  const std::string lower = lowerCase(name);
  return lower == "adapter_config.json" || lower.starts_with("adapter_model.");
}

std::optional<std::string> chooseAdapter(const std::vector<std::string> &names) {
  for (const std::string_view usual : {"adapter_model.safetensors", "adapter_model.bin"})
    if (const auto name = std::ranges::find(names, usual, lowerCase); name != names.end())
      return *name;
  return std::nullopt;
}

bool isAdapterAlone(const std::vector<std::string> &names) {
  // Trainers leave the base's config.json and odd files of tensors beside an adapter.
  return chooseAdapter(names) && std::ranges::none_of(names, [](const std::string &name) {
           return std::ranges::count(UsualNames, lowerCase(name)) != 0 ||
                  (findShardNumber(name).total != 0 && !isAdapterFile(name));
         });
}

bool isIndex(std::string_view name) { return lowerCase(name).ends_with(".index.json"); }

bool isPlainFileName(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         std::ranges::none_of(name, [](char letter) {
           return letter == '/' || static_cast<unsigned char>(letter) < ' ';
         });
}

std::vector<std::string> withSiblingShards(const std::string &name,
                                           const std::vector<std::string> &names,
                                           const std::string &origin) {
  const ShardNumber number = findShardNumber(name);
  if (number.digits == 0)
    return {name};
  const std::set<std::string> present(names.begin(), names.end());
  int total = number.total;
  for (int index = 0; number.total == 0 && index < 100; ++index)
    if (present.contains(shardName(name, number, index)))
      total = index + 1;
  std::vector<std::string> shards;
  // gpt-oss counts from 0 up to and including the last number.
  if (number.first == 1 && present.contains(shardName(name, number, -1)))
    shards.push_back(shardName(name, number, -1));
  for (int index = 0; index < std::max(total, 1); ++index) {
    shards.push_back(shardName(name, number, index));
    if (!present.contains(shards.back()))
      fail(origin, ": the shard ", shards.back(), " is missing");
  }
  return shards;
}

std::vector<std::string> chooseWeights(const std::vector<std::string> &names,
                                       const std::string &origin) {
  for (const std::string_view usual : UsualNames)
    for (const std::string &name : names)
      if (lowerCase(name) == usual)
        return withSiblingShards(name, names, origin);

  std::set<std::string> candidates;
  for (const std::string &name : names)
    if (mayHoldWeights(name) && !isAdapterFile(name))
      candidates.insert(shardName(name, findShardNumber(name), 0));
  if (candidates.empty())
    fail(origin, ": no checkpoint here; expected model.safetensors, pytorch_model.bin, "
                 "consolidated.00.pth, or one .gguf, .safetensors, .pth, .pt or .bin file");
  if (candidates.size() > 1) {
    std::string list;
    for (const std::string &candidate : candidates)
      list += "\n  " + (std::filesystem::path(origin) / candidate).string();
    fail(origin, ": there are several checkpoints here; name one of them:", list);
  }
  return withSiblingShards(*candidates.begin(), names, origin);
}

std::vector<std::string> listedShards(const std::filesystem::path &index) {
  const JsonValue map = JsonValue::read(index)["weight_map"];
  std::set<std::string> shards;
  for (const std::string &tensor : map.keys()) {
    const std::string shard = map[tensor].string();
    if (!isPlainFileName(shard))
      map[tensor].refuse("names ", quote(shard), ", which is not a file beside the index");
    shards.insert(shard);
  }
  if (shards.empty())
    map.refuse("lists no tensors");
  return {shards.begin(), shards.end()};
}

} // namespace ingot
