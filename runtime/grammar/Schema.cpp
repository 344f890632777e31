#include "runtime/grammar/Schema.h"

#include "runtime/support/Failures.h"
#include "runtime/support/Limits.h"
#include "runtime/support/PercentEncoding.h"
#include "runtime/support/Text.h"

#include <cmath>
#include <set>

namespace ingot::grammar {
namespace {

/// The standard's assertions that no rule expresses. Any keyword that it lacks is a mere note.
const std::set<std::string_view> Unenforceable = {
    "$dynamicRef",      "$recursiveRef",        "contains", "dependencies", "dependentRequired",
    "dependentSchemas", "patternProperties",    "if",       "not",          "uniqueItems",
    "unevaluatedItems", "unevaluatedProperties"};

const std::set<std::string_view> StandardFormats = {
    "date",          "date-time",     "duration",     "email", "hostname",
    "idn-email",     "idn-hostname",  "ipv4",         "ipv6",  "iri",
    "iri-reference", "json-pointer",  "regex",        "time",  "relative-json-pointer",
    "uri",           "uri-reference", "uri-template", "uuid"};

const std::map<std::string_view, uint8_t> TypeNames = {
    {"null", Null},     {"boolean", Boolean}, {"integer", Integer}, {"number", Integer | Fraction},
    {"string", String}, {"array", Array},     {"object", Object}};

/// Tools that are written by hand often have these, or capitals.
const std::map<std::string_view, std::string_view> LooseTypeNames = {
    {"bool", "boolean"}, {"int", "integer"}, {"float", "number"},
    {"str", "string"},   {"list", "array"},  {"dict", "object"}};

Json parse(const Form &form) {
  if (form.bytes.size() > limits::MaxSchemaBytes)
    failAs<InvalidArgument>(form.name, " has more than ", limits::MaxSchemaBytes, " bytes");
  size_t values = 0;
  const auto check = [&](int depth, Json::parse_event_t, const Json &) {
    if (depth > limits::MaxSchemaDepth)
      failAs<InvalidArgument>(form.name, " nests more than ", limits::MaxSchemaDepth, " deep");
    if (++values > limits::MaxSchemaParts)
      failAs<InvalidArgument>(form.name, " has more than ", limits::MaxSchemaParts, " parts");
    return true;
  };
  try {
    return Json::parse(form.bytes, check);
  } catch (const Json::exception &error) {
    const std::string_view message = error.what();
    failAs<InvalidArgument>(form.name, " is not JSON:", message.substr(message.find(' '), 200));
  }
}

bool isSchema(const Json &value) { return value.is_object() || value.is_boolean(); }

bool isListOf(const Json &value, bool (*fits)(const Json &)) {
  return value.is_array() && std::ranges::all_of(value, fits);
}

} // namespace

Type typeOf(const Json &value) {
  if (value.is_number())
    return std::trunc(value.get<double>()) == value.get<double>() ? Integer : Fraction;
  if (value.is_structured())
    return value.is_array() ? Array : Object;
  if (value.is_string())
    return String;
  return value.is_null() ? Null : Boolean;
}

void Range::narrow(const Range &other) {
  if (other.lower && (!lower || Range{lower, {}}.has(other.lower->value)))
    lower = other.lower;
  if (other.upper && (!upper || Range{{}, upper}.has(other.upper->value)))
    upper = other.upper;
}

bool Range::has(long double value) const {
  return (!lower || (lower->isExclusive ? value > lower->value : value >= lower->value)) &&
         (!upper || (upper->isExclusive ? value < upper->value : value <= upper->value));
}

/// Reads the keywords of one schema.
class SchemaFile::Reader {
public:
  Reader(SchemaFile &file, Schema &schema, const Json &source)
      : file(file), schema(schema), source(source) {}

  void read() {
    if (source.is_boolean()) {
      schema.types = source.get<bool>() ? AnyType : 0;
      schema.constrains = schema.types == 0;
      return;
    }
    for (const auto &[keyword, value] : source.items())
      if (Unenforceable.contains(keyword) && !(keyword == "uniqueItems" && value == false))
        file.cannotEnforce(schema, keyword);
    readValues();
    readNumber();
    readString();
    readArray();
    readObject();
    readReference();
    readCombinations();
    schema.constrains = schema.types != AnyType || schema.suggestedTypes != 0 || schema.values ||
                        !schema.choices.empty();
  }

private:
  /// The keyword's value, if it is there and as it must be.
  template <typename Fits>
  const Json *find(const char *keyword, Fits fits, const char *expected, uint8_t about = 0) {
    const auto found = source.find(keyword);
    if (found == source.end())
      return nullptr;
    if (!std::invoke(fits, *found)) {
      file.cannotEnforce(schema, keyword, concat("it must be ", expected));
      return nullptr;
    }
    schema.suggestedTypes |= about;
    return &*found;
  }

  const Schema *subschema(const char *keyword, uint8_t about) {
    const Json *value = find(keyword, isSchema, "a schema", about);
    return value ? file.schemaAt(*value, concat(schema.path, "/", keyword)) : nullptr;
  }

  std::vector<const Schema *> subschemas(const char *keyword, uint8_t about = 0) {
    const auto fits = [](const Json &value) { return isListOf(value, isSchema) && !value.empty(); };
    std::vector<const Schema *> list;
    if (const Json *value = find(keyword, fits, "a list of at least one schema", about))
      for (const Json &item : *value)
        list.push_back(file.schemaAt(item, concat(schema.path, "/", keyword, "/", list.size())));
    return list;
  }

  Count count(const char *least, const char *most, Type about) {
    const auto isCount = [](const Json &value) {
      return typeOf(value) == Integer && value.get<double>() >= 0;
    };
    const auto isSmallCount = [&](const Json &value) {
      return isCount(value) && value.get<double>() <= limits::MaxSchemaMinimum;
    };
    Count count;
    const std::string small = concat("a whole number from 0 to ", limits::MaxSchemaMinimum);
    if (const Json *value = find(least, isSmallCount, small.c_str(), about))
      count.least = value->get<int64_t>();
    // No context is so long that a reply could reach a higher one.
    if (const Json *value = find(most, isCount, "a whole number, at least 0", about);
        value && value->get<double>() < INT32_MAX)
      count.most = value->get<int64_t>();
    return count;
  }

  /// 0 if it is no name of a type.
  uint8_t typesNamed(const Json &given) const {
    std::string name = given.is_string() ? given.get<std::string>() : "";
    if (file.isLenient()) {
      name = lowerCase(name);
      if (const auto loose = LooseTypeNames.find(name); loose != LooseTypeNames.end())
        name = loose->second;
    }
    const auto found = TypeNames.find(name);
    return found == TypeNames.end() ? 0 : found->second;
  }

  void readValues() {
    const auto isType = [&](const Json &value) {
      return (value.is_string() || value.is_array()) &&
             std::ranges::all_of(value, [&](const Json &name) { return typesNamed(name) != 0; });
    };
    if (const Json *type = find("type", isType,
                                "null, boolean, integer, number, string, array or object, or a "
                                "list of those")) {
      schema.types = 0;
      for (const Json &name : *type) // A lone string is its own only item.
        schema.types |= typesNamed(name);
    }
    schema.isNullable = source.contains("nullable") && source["nullable"] == true;
    const auto isFilled = [](const Json &value) { return value.is_array() && !value.empty(); };
    if (const Json *values = find("enum", isFilled, "a list of at least one value"))
      schema.values.emplace(values->begin(), values->end());
    if (const auto only = source.find("const"); only != source.end()) {
      if (schema.values && std::ranges::count(*schema.values, *only) == 0)
        schema.types = 0;
      schema.values.emplace(1, *only);
    }
  }

  void readNumber() {
    const auto bound = [&](const char *keyword, bool isExclusive) -> std::optional<Bound> {
      const Json *value = find(keyword, &Json::is_number, "a number", Integer | Fraction);
      return value ? std::optional(Bound{value->get<long double>(), isExclusive}) : std::nullopt;
    };
    schema.range = {bound("minimum", false), bound("maximum", false)};
    schema.range.narrow({bound("exclusiveMinimum", true), bound("exclusiveMaximum", true)});
    const auto isStep = [](const Json &value) {
      return typeOf(value) == Integer && value.get<double>() >= 1 &&
             value.get<double>() <= INT32_MAX;
    };
    if (const Json *step = find("multipleOf", isStep, "a whole number below 2^31", Integer))
      schema.multipleOf = step->get<int64_t>();
  }

  void readString() {
    schema.length = count("minLength", "maxLength", String);
    if (const Json *pattern = find("pattern", &Json::is_string, "a string", String))
      schema.pattern = pattern->get<std::string>();
    if (const Json *format = find("format", &Json::is_string, "a string");
        format && StandardFormats.contains(format->get_ref<const std::string &>())) {
      schema.format = format->get<std::string>();
      schema.suggestedTypes |= String;
    }
  }

  void readArray() {
    // Before 2020, the standard spelled these two otherwise.
    const bool isOldTuple = source.contains("items") && source["items"].is_array();
    if (isOldTuple && source.contains("prefixItems"))
      file.cannotEnforce(schema, "prefixItems", "`items` is a list too");
    schema.prefixItems = subschemas(isOldTuple ? "items" : "prefixItems", Array);
    schema.items = subschema(isOldTuple ? "additionalItems" : "items", Array);
    schema.itemCount = count("minItems", "maxItems", Array);
  }

  void readObject() {
    const auto isMap = [](const Json &value) {
      return value.is_object() && std::ranges::all_of(value, isSchema);
    };
    if (const Json *properties = find("properties", isMap, "an object of schemas", Object))
      for (const auto &[name, value] : properties->items()) {
        schema.propertyOrder.push_back(name);
        schema.properties[name] =
            file.schemaAt(value, concat(schema.path, "/properties/", name.substr(0, 100)));
      }
    const auto isNames = [](const Json &value) {
      return isListOf(value, [](const Json &name) { return name.is_string(); });
    };
    if (const Json *names = find("required", isNames, "a list of strings", Object))
      schema.required = names->get<std::vector<std::string>>();
    // Passed over, `patternProperties` leaves these to what it would have allowed.
    if (!source.contains("patternProperties"))
      schema.otherProperties = subschema("additionalProperties", Object);
    schema.propertyNames = subschema("propertyNames", Object);
    schema.propertyCount = count("minProperties", "maxProperties", Object);
  }

  void readReference() {
    // It would change what the references below it mean.
    if (const auto id = source.find("$id"); id != source.end() && &source != &file.document &&
                                            id->is_string() &&
                                            !id->get_ref<const std::string &>().starts_with('#'))
      file.cannotEnforce(schema, "$id", "only the root may have an address");
    const Json *reference = find("$ref", &Json::is_string, "a string");
    if (!reference)
      return;
    const auto &address = reference->get_ref<const std::string &>();
    if (const Json *target = resolve(address); target && isSchema(*target))
      schema.allOf.push_back(file.schemaAt(*target, address.substr(0, 200)));
    else
      file.cannotEnforce(schema, "$ref",
                         "it must point to a schema in this document, as \"#/$defs/Name\" does");
  }

  const Json *resolve(std::string_view address) const {
    if (!address.starts_with('#'))
      return nullptr;
    try {
      return &file.document.at(Json::json_pointer(percentDecoded(address.substr(1))));
    } catch (const Json::exception &) {
      return nullptr;
    }
  }

  void readCombinations() {
    for (const Schema *part : subschemas("allOf"))
      schema.allOf.push_back(part);
    for (const bool isExclusive : {false, true})
      if (auto options = subschemas(isExclusive ? "oneOf" : "anyOf"); !options.empty())
        schema.choices.push_back({std::move(options), isExclusive});
  }

  SchemaFile &file;
  Schema &schema;
  const Json &source;
};

SchemaFile::SchemaFile(const Form &form) : form(form), document(parse(form)) {
  if (!isSchema(document))
    failAs<InvalidArgument>(form.name, " must be a JSON object");
  schemaAt(document, "#");
  for (size_t next = 0; next < schemas.size(); ++next)
    Reader(*this, schemas[next], *sources[next]).read();
  refuseLoops();
}

void SchemaFile::cannotEnforce(const Schema &schema, std::string_view keyword,
                               std::string_view reason) const {
  if (!form.isLenient)
    failAs<InvalidArgument>("cannot enforce `", keyword, "` at ", schema.path, " of ", form.name,
                            reason.empty() ? "" : ": ", reason);
}

const Schema *SchemaFile::schemaAt(const Json &value, std::string path) {
  const Schema *&schema = known[&value];
  if (!schema) {
    schema = &schemas.emplace_back(Schema{.path = std::move(path)});
    sources.push_back(&value);
  }
  return schema;
}

/// A schema that is defined by itself, for the very same value, has no meaning.
void SchemaFile::refuseLoops() const {
  std::map<const Schema *, std::vector<const Schema *>> users;
  std::map<const Schema *, size_t> openParts;
  std::vector<const Schema *> sound;
  for (const Schema &schema : schemas) {
    std::vector<const Schema *> parts = schema.allOf;
    for (const Schema::Choice &choice : schema.choices)
      parts.insert(parts.end(), choice.options.begin(), choice.options.end());
    for (const Schema *part : parts)
      users[part].push_back(&schema);
    openParts[&schema] = parts.size();
    if (parts.empty())
      sound.push_back(&schema);
  }
  for (size_t next = 0; next < sound.size(); ++next)
    for (const Schema *user : users[sound[next]])
      if (--openParts[user] == 0)
        sound.push_back(user);
  for (const Schema &schema : schemas)
    if (openParts[&schema] != 0)
      failAs<InvalidArgument>("a `$ref` at or below ", schema.path, " of ", form.name,
                              " leads back to itself");
}

} // namespace ingot::grammar
