// A JSON schema, read and checked. Every keyword that constrains a value is here or was refused.
#pragma once

#include "runtime/grammar/Count.h"
#include "runtime/grammar/Form.h"

#include <nlohmann/json.hpp>

#include <deque>

namespace ingot::grammar {

using Json = nlohmann::ordered_json;

/// Bits. The type "number" is Integer and Fraction.
enum Type : uint8_t {
  Null = 1,
  Boolean = 2,
  Integer = 4,
  Fraction = 8,
  String = 16,
  Array = 32,
  Object = 64,
  AnyType = 127
};

Type typeOf(const Json &value);

struct Bound {
  /// Holds every 64-bit integer exactly.
  long double value;
  bool isExclusive;
};

struct Range {
  void narrow(const Range &other);
  bool has(long double value) const;

  std::optional<Bound> lower;
  std::optional<Bound> upper;
};

struct Schema {
  /// One `anyOf` or `oneOf`.
  struct Choice {
    std::vector<const Schema *> options;
    bool isExclusive;
  };

  /// Such as "#/properties/age".
  std::string path;
  /// Whether it has any keyword but `$ref`, `allOf` and notes.
  bool constrains = false;
  uint8_t types = AnyType;
  /// The types that its other keywords are about, which a schema without `type` likely means.
  uint8_t suggestedTypes = 0;
  /// OpenAPI's `nullable`. To JSON Schema it is a note, so no reply is led to null by it.
  bool isNullable = false;
  /// Of `enum` and `const`.
  std::optional<std::vector<Json>> values;

  Range range;
  std::optional<int64_t> multipleOf;

  Count length;
  std::optional<std::string> pattern;
  /// Only one that the standard defines.
  std::optional<std::string> format;

  std::vector<const Schema *> prefixItems;
  const Schema *items = nullptr;
  Count itemCount;

  std::vector<std::string> propertyOrder;
  std::map<std::string, const Schema *> properties;
  std::vector<std::string> required;
  const Schema *otherProperties = nullptr;
  const Schema *propertyNames = nullptr;
  Count propertyCount;

  /// With the target of `$ref`.
  std::vector<const Schema *> allOf;
  std::vector<Choice> choices;
};

/// The schemas of one document, as far as its root leads to them.
class SchemaFile {
public:
  /// The form must outlive it.
  explicit SchemaFile(const Form &form);
  SchemaFile(const SchemaFile &) = delete;
  SchemaFile &operator=(const SchemaFile &) = delete;

  const Schema &root() const { return schemas.front(); }
  bool isLenient() const { return form.isLenient; }

  /// Fails, unless the form is lenient: then the caller goes on without the keyword.
  void cannotEnforce(const Schema &schema, std::string_view keyword,
                     std::string_view reason = "") const;

private:
  class Reader;

  /// Its keywords are read later.
  const Schema *schemaAt(const Json &value, std::string path);
  void refuseLoops() const;

  const Form &form;
  Json document;
  std::deque<Schema> schemas;
  std::vector<const Json *> sources;
  std::map<const Json *, const Schema *> known;
};

} // namespace ingot::grammar
