// What a reply must look like, as plain data. Grammar.h turns it into masks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The inner name keeps its symbols apart from those of the compiler's Form.
namespace ingot::inline forms {

/// How a model writes the arguments of a call. By default they are a JSON object.
struct Notation {
  /// Otherwise they have no braces, and each is `beforeKey`, its key, `afterKey`, its value and
  /// `afterValue`. Values may then have Python's True, False and None.
  bool isJson = true;
  std::string beforeKey;
  std::string afterKey;
  std::string afterValue;
  std::string separator;
  /// A key with one of these characters is written as a JSON string or, if strings are bare, never.
  std::string notInKeys;
  /// Whether the keys of inner objects may lack their quotes too.
  bool hasBareInnerKeys = false;

  /// An argument that is a string has neither quotes nor escapes.
  bool hasBareStrings = false;
  bool hasSingleQuotes = false;
  /// If not empty, any string may stand without escapes between two of these: tokens, if there is
  /// one.
  std::string quoteMarker;
  std::optional<int32_t> quoteToken;
  /// What a string without escapes must not hold.
  std::vector<std::string> notInStrings;
};

struct Form {
  enum class Kind {
    Text,
    Token,
    Json,
    Sequence,
    Choice,
    Optional,
    Repeated,
    Tokens,
    FreeText,
    OtherCharacter
  };

  /// These bytes, spelled with ordinary tokens.
  static Form text(std::string bytes) { return {.kind = Kind::Text, .bytes = std::move(bytes)}; }
  /// This very token, which may be a control token.
  static Form token(int32_t id) { return {.kind = Kind::Token, .ids = {id}}; }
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
  /// The arguments of a call, which may have the optional properties of their objects in any order.
  static Form arguments(Form json, Notation notation) {
    json.notation = std::move(notation);
    return json;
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
  /// Any tokens but these and stop tokens.
  static Form tokensBut(std::vector<int32_t> ids) {
    return {.kind = Kind::Tokens, .ids = std::move(ids)};
  }
  /// Any tokens but stop tokens, up to and including this one: the rest of some reasoning.
  static Form until(int32_t id) { return sequence({tokensBut({id}), token(id)}); }
  /// Any text that holds none of these, or no text.
  static Form freeText(std::vector<std::string> barred = {}) {
    return {.kind = Kind::FreeText, .barred = std::move(barred)};
  }
  /// Any text, up to and including these bytes.
  static Form untilText(const std::string &end) { return sequence({freeText({end}), text(end)}); }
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
  std::optional<Notation> notation;
  std::vector<int32_t> ids;
  std::vector<std::string> barred;
  std::vector<Form> parts;
};

} // namespace ingot::inline forms
