// Typed access to a checkpoint's JSON, with refusals that name the file and the key.
#pragma once

#include "runtime/support/Error.h"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// A place in a document. Looking up a key never fails; reading the wrong type from it does.
class JsonValue {
public:
  /// A document that is not there: all of its keys are missing.
  JsonValue() = default;
  explicit JsonValue(std::string origin) : file(std::move(origin)) {}

  static JsonValue parse(std::string_view text, std::string origin);
  static JsonValue read(const std::filesystem::path &path);
  static JsonValue readIfPresent(const std::filesystem::path &path);

  JsonValue operator[](std::string_view key) const;
  /// The first of two spellings that has a value.
  JsonValue either(std::string_view key, std::string_view otherKey) const;

  /// Neither missing nor null.
  explicit operator bool() const;
  bool isMissing() const { return value == nullptr; }
  bool isList() const;
  bool isObject() const;
  bool isString() const;
  bool isFalse() const;

  /// Nothing for a value of another type.
  std::optional<double> number() const;
  int64_t integer(int64_t least, int64_t most) const;
  /// From 1 to `most`, or `fallback` when there is no value.
  int64_t count(int64_t most, std::optional<int64_t> fallback = {}) const;
  /// Above zero and within the range of f32.
  double positive(std::optional<double> fallback = {}) const;
  bool flag(bool fallback) const;
  std::string string(std::optional<std::string_view> fallback = {}) const;
  /// Both are empty when there is no value.
  std::vector<JsonValue> elements() const;
  std::vector<std::string> keys() const;

  const std::string &origin() const { return file; }

  /// Fails with "file: key " and the parts.
  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    fail(subject(), " ", parts...);
  }

private:
  std::string subject() const;
  [[noreturn]] void expected(std::string_view what) const;
  JsonValue child(const nlohmann::json *member, std::string memberPath) const;

  std::shared_ptr<const nlohmann::json> document;
  const nlohmann::json *value = nullptr;
  std::string file;
  std::string path;
};

/// The keys of the object `member` at the top of a valid document, in the order of the file. That
/// of `JsonValue::keys` is alphabetical.
std::vector<std::string> readKeysInOrder(const std::filesystem::path &path,
                                         std::string_view member);

} // namespace ingot
