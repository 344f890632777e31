// Turns what a model wrote for a tool's arguments into JSON of the types that the tool declares.
#pragma once

#include "runtime/reply/Literals.h"
#include "runtime/reply/Tools.h"

#include <memory>

namespace ingot::reply {

/// A string of JSON, with its quotes.
std::string jsonOf(std::string_view text);

class Signature {
public:
  /// A tool that is not among these takes any arguments.
  Signature(const std::vector<Tool> &tools, std::string_view name);

  std::vector<std::string> keys() const;
  bool takesString(const std::string &key) const;
  bool takesOnlyString(const std::string &key) const;

  /// These give nothing for a value that cannot have the declared type. A value is converted where
  /// that loses nothing: "5" for an integer, 5 for a string, a list that is written as a string.
  ///
  /// `written` is the value's text, which is kept if it is such JSON already. The result is empty
  /// for a null in place of an optional argument, which is how models leave one out.
  std::optional<std::string> argument(const std::string &key, const Literal &value,
                                      std::string_view written = "") const;
  /// For a format in which a string has no quotes, so that only its type tells it from a number.
  std::optional<std::string> bareArgument(const std::string &key, std::string_view written) const;
  /// All of them, which may also be a string of JSON.
  std::optional<std::string> arguments(const Literal &all, std::string_view written = "") const;

private:
  struct Types;
  std::shared_ptr<const Types> types;
};

} // namespace ingot::reply
