#pragma once

#include "runner/Api.h"
#include "runner/request/Refusal.h"
#include "runner/request/RequestMemory.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <span>

namespace ingot::serve {

using Json = nlohmann::json;

template <typename... Parts>
[[noreturn]] void refuse(const std::string &parameter, const Parts &...parts) {
  throw Refusal(400, concat("`", parameter, "` ", parts...), parameter);
}

/// Calls the library, and blames its refusal on the client's `parameter`.
template <typename Work>
decltype(auto) blaming(const std::string &parameter, Work work) {
  try {
    return work();
  } catch (const Refusal &) {
    throw;
  } catch (const runner::OutOfMemory &) {
    throw;
  } catch (const Error &error) {
    refuse(parameter, "cannot be used: ", error.what());
  }
}

/// A lone value stands for a list of one.
inline std::span<const Json> listOf(const Json &value) {
  return value.is_array() ? std::span(value.get_ref<const Json::array_t &>())
                          : std::span(&value, 1);
}

/// Reads a client's JSON object, and remembers which fields were read so that none is ignored. A
/// null field is an absent one.
class Fields {
public:
  /// `path` is empty for the body itself.
  Fields(const Json &object, std::string path) : object(object), path(std::move(path)) {
    if (!object.is_object())
      throw Refusal(400,
                    (this->path.empty() ? "the body" : "`" + this->path + "`") +
                        " must be a JSON object",
                    this->path);
  }

  const Json &json() const { return object; }
  std::string nameOf(const std::string &key) const { return path.empty() ? key : path + "." + key; }

  const Json *find(const std::string &key) {
    known.insert(key);
    const auto found = object.find(key);
    return found == object.end() || found->is_null() ? nullptr : &*found;
  }

  const Json &require(const std::string &key) {
    const Json *value = find(key);
    if (!value)
      refuse(nameOf(key), "is required");
    return *value;
  }

  const std::string &text(const std::string &key) {
    const Json &value = require(key);
    if (!value.is_string())
      refuse(nameOf(key), "must be a string");
    return value.get_ref<const std::string &>();
  }

  std::string textOrEmpty(const std::string &key) { return find(key) ? text(key) : ""; }

  /// A name or an id, which the library takes as a C string.
  const std::string &label(const std::string &key) {
    if (text(key).find('\0') != std::string::npos)
      refuse(nameOf(key), "must not have a zero byte");
    return text(key);
  }

  Fields inner(const std::string &key) { return {require(key), nameOf(key)}; }

  /// Calls `visit` with each object of a list, if that is there.
  template <typename Visit>
  void forEach(const std::string &key, Visit visit) {
    const Json *list = find(key);
    if (list && !list->is_array())
      refuse(nameOf(key), "must be a list");
    for (size_t index = 0; list && index < list->size(); ++index)
      visit(Fields((*list)[index], concat(nameOf(key), "[", index, "]")));
  }

  /// For what changes no answer.
  void ignore(std::initializer_list<const char *> keys) { known.insert(keys.begin(), keys.end()); }

  bool flag(const std::string &key, bool fallback = false) {
    const Json *value = find(key);
    if (value && !value->is_boolean())
      refuse(nameOf(key), "must be true or false");
    return value ? value->get<bool>() : fallback;
  }

  std::optional<float> number(const std::string &key, double least, double most) {
    const Json *value = find(key);
    if (value && !isWithin(*value, least, most))
      refuse(nameOf(key), "must be a number from ", least, " to ", most);
    return value ? std::optional(value->get<float>()) : std::nullopt;
  }

  std::optional<int64_t> integer(const std::string &key, int64_t least, int64_t most) {
    const Json *value = find(key);
    if (value && !isWholeWithin(*value, least, most))
      refuse(nameOf(key), "must be a whole number from ", least, " to ", most);
    return value ? std::optional(value->get<int64_t>()) : std::nullopt;
  }

  /// For a feature that we lack. `harmless` is a JSON array of the values that ask nothing of it.
  void allowOnly(const std::string &key, const char *harmless) {
    const Json *value = find(key);
    if (!value)
      return;
    // Its destructor allocates, and must not be refused.
    const Meter paused(nullptr);
    const Json allowed = Json::parse(harmless);
    if (std::ranges::count(allowed.get_ref<const Json::array_t &>(), *value) == 0)
      refuse(nameOf(key), "is not supported, except as ", allowed[0].dump());
  }

  void refuseUnread() const {
    for (const auto &[key, value] : object.items())
      if (!value.is_null() && !known.contains(key))
        refuse(nameOf(key.substr(0, 100)), "is not supported");
  }

  static bool isWithin(const Json &value, double least, double most) {
    return value.is_number() && value.get<double>() >= least && value.get<double>() <= most;
  }

  static bool isWholeWithin(const Json &value, int64_t least, int64_t most) {
    return isWithin(value, least, most) && std::trunc(value.get<double>()) == value.get<double>();
  }

private:
  const Json &object;
  std::string path;
  std::set<std::string> known;
};

} // namespace ingot::serve
