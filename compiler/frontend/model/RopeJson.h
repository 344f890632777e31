// The "rope_parameters" and "rope_scaling" objects of transformers' configs.
#pragma once

#include "compiler/frontend/files/JsonValue.h"
#include "compiler/frontend/model/Rope.h"

namespace ingot {

/// An object, which may be missing, and what the rest of its file says.
struct RopeJson {
  JsonValue parameters;
  RopeBase rope;                         ///< The object's "rope_theta" beats this base.
  std::string type;                      ///< Such as "default", "linear" or "yarn".
  std::optional<double> originalContext; ///< Beats the object's own.
  /// Keys that the family knows to change nothing for text.
  std::vector<std::string_view> idleKeys;
};

/// The type that an object names.
std::string ropeTypeOf(const JsonValue &parameters, std::string_view fallback = "default");

RopeTable readRope(const RopeJson &json, std::vector<std::string> &notices);

} // namespace ingot
