#include "compiler/frontend/files/GgufFile.h"

#include "compiler/frontend/files/GgufBlocks.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

constexpr uint32_t StringType = 8;
constexpr uint32_t ArrayType = 9;
constexpr uint32_t Uint64Type = 10;
constexpr uint32_t Int64Type = 11;

struct NumberType {
  size_t width = 0;
  double (*load)(const char *) = nullptr;
};

template <typename T>
constexpr NumberType Number = {
    sizeof(T), [](const char *bytes) { return static_cast<double>(load<T>(bytes)); }};

/// By type id. The eighth is bool, and strings and arrays leave a gap.
constexpr std::array<NumberType, 13> NumberTypes = {
    Number<uint8_t>,  Number<int8_t>,  Number<uint16_t>, Number<int16_t>, Number<uint32_t>,
    Number<int32_t>,  Number<float>,   Number<uint8_t>,  NumberType{},    NumberType{},
    Number<uint64_t>, Number<int64_t>, Number<double>};

std::string_view readString(ByteReader &reader) { return reader.take(reader.read<uint64_t>()); }

uint64_t readCount(ByteReader &reader, std::string_view what, uint64_t most) {
  const auto count = reader.read<uint64_t>();
  if (count > most)
    reader.refuse("it claims ", count, " ", what, ", more than the limit of ", most);
  return count;
}

struct TensorInfo {
  StoredArray array;
  uint32_t type = 0;
  uint64_t offset = 0;
};

TensorInfo readTensorInfo(const SharedFile &file, ByteReader &reader) {
  TensorInfo info{.array = {.file = file, .name = std::string(readString(reader))}};
  const auto rank = reader.read<uint32_t>();
  if (rank < 1 || rank > 4)
    info.array.refuse("claims ", rank, " dimensions");
  for (uint32_t axis = 0; axis < rank; ++axis) {
    const auto size = reader.read<int64_t>();
    if (size < 1)
      info.array.refuse("claims a size of ", size);
    info.array.shape.insert(info.array.shape.begin(), size);
  }
  info.type = reader.read<uint32_t>();
  info.offset = reader.read<uint64_t>();
  return info;
}

} // namespace

bool isGguf(std::string_view bytes) { return bytes.starts_with("GGUF"); }

GgufFile::GgufFile(SharedFile mapped) : file(std::move(mapped)) {
  ByteReader reader = ByteReader(*file).at(4);
  if (const auto version = reader.read<uint32_t>(); version != 2 && version != 3)
    reader.refuse("it is GGUF version ", version, "; Ingot reads 2 and 3, little-endian");
  const uint64_t tensorCount = readCount(reader, "tensors", limits::MaxStoredTensors);
  const uint64_t keyCount = readCount(reader, "keys", limits::MaxStoredTensors);
  for (uint64_t i = 0; i < keyCount; ++i) {
    const std::string_view key = readString(reader);
    if (!values.emplace(key, readValue(reader)).second)
      refuse(key, "is there twice");
  }
  readTensors(reader, tensorCount);
}

GgufFile::Value GgufFile::readValue(ByteReader &reader) {
  Value value{.type = reader.read<uint32_t>()};
  value.isList = value.type == ArrayType;
  if (value.isList) {
    value.type = reader.read<uint32_t>();
    value.count = readCount(reader, "entries in a list", limits::MaxVocabSize);
  }
  const std::string_view start = reader.rest();
  if (value.type == StringType) {
    for (uint64_t i = 0; i < value.count; ++i)
      readString(reader);
  } else if (value.type < NumberTypes.size() && value.type != ArrayType) {
    reader.take(value.count, NumberTypes[value.type].width);
  } else {
    reader.refuse("a key has a value of the unknown type ", value.type);
  }
  value.bytes = start.substr(0, start.size() - reader.rest().size());
  return value;
}

void GgufFile::readTensors(ByteReader &reader, uint64_t count) {
  std::vector<TensorInfo> infos;
  infos.reserve(count);
  for (uint64_t i = 0; i < count; ++i)
    infos.push_back(readTensorInfo(file, reader));
  if (infos.empty())
    return;
  const uint64_t alignment = integer("general.alignment").value_or(32);
  if (!std::has_single_bit(alignment))
    refuse("general.alignment", "is not a power of two");
  const auto padding = [&](uint64_t position) { return -position & (alignment - 1); };
  reader.take(padding(reader.position()));

  // Tensors follow each other, padded, so a damaged size or offset shows.
  ByteReader data(*file, reader.rest());
  std::ranges::sort(infos, {}, &TensorInfo::offset);
  for (const TensorInfo &info : infos) {
    data.take(padding(data.position()));
    if (info.offset != data.position())
      info.array.refuse("is at offset ", info.offset, " rather than ", data.position(),
                        "; the file is damaged");
    const FoundTensor tensor{takeGgufTensor(info.array, info.type, data), origin()};
    if (!tensors.emplace(info.array.name, tensor).second)
      info.array.refuse("is there twice");
  }
  if (!data.rest().empty()) // Not every writer pads the last tensor.
    data.take(padding(data.position()));
}

const GgufFile::Value *GgufFile::find(const std::string &key, bool wantsText) const {
  readKeys.insert(key);
  const auto entry = values.find(key);
  if (entry == values.end())
    return nullptr;
  if ((entry->second.type == StringType) != wantsText)
    refuse(key, wantsText ? "must be text" : "must be a number");
  return &entry->second;
}

std::vector<double> GgufFile::numbers(const std::string &key) const {
  std::vector<double> result;
  if (const Value *value = find(key, /*wantsText=*/false))
    for (uint64_t i = 0; i < value->count; ++i)
      result.push_back(
          NumberTypes[value->type].load(value->bytes.data() + i * NumberTypes[value->type].width));
  return result;
}

std::vector<int64_t> GgufFile::wideIntegers(const std::string &key, size_t count) const {
  const Value *value = find(key, /*wantsText=*/false);
  if (!value || value->count != count || (value->type != Uint64Type && value->type != Int64Type))
    refuse(key, "must be a list of ", count, " integers of 64 bits");
  std::vector<int64_t> result(count);
  for (size_t i = 0; i < count; ++i)
    result[i] = load<int64_t>(value->bytes.data() + i * sizeof(int64_t));
  return result;
}

std::vector<std::string> GgufFile::strings(const std::string &key) const {
  std::vector<std::string> result;
  if (const Value *value = find(key, /*wantsText=*/true))
    for (ByteReader reader(*file, value->bytes); result.size() < value->count;)
      result.emplace_back(readString(reader));
  return result;
}

std::optional<double> GgufFile::number(const std::string &key) const {
  const std::vector<double> all = numbers(key);
  if (std::ranges::adjacent_find(all, std::not_equal_to()) != all.end())
    refuse(key, "differs from layer to layer, which is not implemented");
  return all.empty() ? std::nullopt : std::optional(all.front());
}

std::optional<int64_t> GgufFile::integer(const std::string &key) const {
  const std::optional<double> value = number(key);
  if (!value)
    return std::nullopt;
  if (*value != std::floor(*value) || std::abs(*value) > UINT32_MAX)
    refuse(key, "is ", *value, ", not a whole number of at most 32 bits");
  return static_cast<int64_t>(*value);
}

std::optional<double> GgufFile::positive(const std::string &key) const {
  const std::optional<double> value = number(key);
  if (value && !(*value > 0 && *value <= std::numeric_limits<float>::max()))
    refuse(key, "is ", *value, ", not a number above zero");
  return value;
}

std::optional<bool> GgufFile::flag(const std::string &key) const {
  const std::optional<double> value = number(key);
  return value ? std::optional(*value != 0) : std::nullopt;
}

std::optional<std::string> GgufFile::string(const std::string &key) const {
  const std::vector<std::string> all = strings(key);
  return all.empty() ? std::nullopt : std::optional(all.front());
}

bool GgufFile::isList(const std::string &key) const {
  const auto entry = values.find(key);
  return entry != values.end() && entry->second.isList;
}

std::vector<std::string> GgufFile::unreadKeys(std::string_view prefix) const {
  std::vector<std::string> keys;
  for (const auto &[key, value] : values)
    if (key.starts_with(prefix) && !readKeys.contains(key))
      keys.emplace_back(key);
  return keys;
}

} // namespace ingot
