// What a reply must look like, as plain data. Grammar.h turns it into masks.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// The inner name keeps its symbols apart from those of the compiler's Form.
namespace ingot::inline forms {

struct Form {
  enum class Kind {
    Text,
    Token,
    Json,
    Sequence,
    Choice,
    Optional,
    Repeated,
    Until,
    UntilText,
    OtherCharacter
  };

  /// These bytes, spelled with ordinary tokens.
  static Form text(std::string bytes) { return {.kind = Kind::Text, .bytes = std::move(bytes)}; }
  /// This very token, which may be a control token.
  static Form token(int32_t id) { return {.kind = Kind::Token, .id = id}; }
  /// A JSON value that fits a schema, given as JSON text. `name` says in a refusal whose it is.
  static Form json(std::string schema, std::string name = "the schema") {
    return {.kind = Kind::Json, .bytes = std::move(schema), .name = std::move(name)};
  }
  /// Likewise, but a keyword that cannot be enforced is passed over rather than refused.
  static Form lenientJson(std::string schema, std::string name) {
    Form form = json(std::move(schema), std::move(name));
    form.isLenient = true;
    return form;
  }
  static Form jsonObject() { return json(R"({"type": "object", "additionalProperties": true})"); }
  static Form sequence(std::vector<Form> parts) {
    return {.kind = Kind::Sequence, .parts = std::move(parts)};
  }
  static Form choice(std::vector<Form> parts) {
    return {.kind = Kind::Choice, .parts = std::move(parts)};
  }
  static Form optional(Form part) { return {.kind = Kind::Optional, .parts = {std::move(part)}}; }
  /// Any number of times, or not at all.
  static Form repeated(Form part) { return {.kind = Kind::Repeated, .parts = {std::move(part)}}; }
  /// Any tokens but stop tokens, up to and including this one: the rest of some reasoning.
  static Form until(int32_t id) { return {.kind = Kind::Until, .id = id}; }
  /// Any text, up to and including these bytes.
  static Form untilText(std::string end) {
    return {.kind = Kind::UntilText, .bytes = std::move(end)};
  }
  /// Any text, or none.
  static Form freeText() { return untilText(""); }
  /// Any text of at least one character, the first of which is none of these ASCII ones.
  static Form textNotStartingWith(std::string characters) {
    return sequence({{.kind = Kind::OtherCharacter, .bytes = std::move(characters)}, freeText()});
  }
  /// At most two line breaks or spaces, as models put between the parts of a reply.
  static Form space() {
    const Form one = optional(choice({text("\n"), text(" ")}));
    return sequence({one, one});
  }

  Kind kind;
  std::string bytes;
  std::string name;
  bool isLenient = false;
  int32_t id = -1;
  std::vector<Form> parts;
};

} // namespace ingot::inline forms
