#include "runtime/grammar/SchemaRules.h"

#include "runtime/grammar/Declared.h"
#include "runtime/grammar/MemberRules.h"
#include "runtime/grammar/Regex.h"
#include "runtime/support/Error.h"

namespace ingot::grammar {
namespace {

using Choices = std::set<const Schema::Choice *>;

/// Room to indent, but not to fill a reply with white space.
constexpr const char *Space = R"(( |\n[ \t]{0,24})?)";

bool haveCommonValue(const std::vector<Json> &ours, const std::vector<Json> &theirs) {
  const std::set<nlohmann::json> known(theirs.begin(), theirs.end());
  return std::ranges::any_of(ours, [&](const Json &value) { return known.contains(value); });
}

/// The types in which a reply to `written` might also fit `other`, judging by types and values.
uint8_t commonTypes(const Demands &written, const Demands &other) {
  const auto ours = written.listedValues();
  const auto theirs = other.listedValues();
  if (ours && theirs && !haveCommonValue(*ours, *theirs))
    return 0;
  const auto typesOf = [](const std::optional<std::vector<Json>> &values, uint8_t otherwise) {
    uint8_t types = 0;
    for (const Json &value : values.value_or(std::vector<Json>()))
      types |= typeOf(value);
    return values ? types : otherwise;
  };
  return typesOf(ours, written.types) & typesOf(theirs, other.types);
}

/// Where a value stands, which decides how it is written.
struct Place {
  enum Kind {
    Inner,
    /// All the arguments of a call, without braces.
    Arguments,
    /// An argument that has no quotes if it is a string.
    BareValue,
    BareKey,
  };

  Kind kind = Inner;
  /// Of a bare value: the types that a reader would take it for, if it looked like one.
  uint8_t rivals = 0;

  auto operator<=>(const Place &) const = default;
};

/// A pattern for the bare strings that would be read as one of these types, and so might not fit.
std::string lookalikesOf(uint8_t types) {
  std::string pattern;
  for (const auto &[type, start] : {std::pair<uint8_t, const char *>{Array, R"(\[)"},
                                    {Object, R"(\{)"},
                                    {Integer | Fraction, R"([-+.]*\d[-+.\deE]*\s*$)"}})
    if (types & type)
      pattern += concat(pattern.empty() ? "" : "|", R"(^\s*)", start);
  return pattern;
}

class SchemaRules {
public:
  SchemaRules(const SchemaFile &file, const std::optional<Notation> &given, Rules &rules,
              NumberRules &numbers, StringRules &strings)
      : file(file), notation(given.value_or(Notation())), isCall(given.has_value()), rules(rules),
        numbers(numbers), strings(strings), space(rules.shared(ebnfOfRegex(Space))),
        declared(notation.hasBareStrings ? Declared(file.root()) : Declared()) {}

  Rule build() {
    const Rule root = ruleOf(isCall ? Schemas{&anyObject, &file.root()} : Schemas{&file.root()},
                             {notation.isJson ? Place::Inner : Place::Arguments});
    for (; !pending.empty(); pending.pop_front())
      define(pending.front());
    return root;
  }

private:
  struct Task {
    Rule rule;
    Demands demands;
    Place place;
    /// Those of which an option is among the demands.
    Choices made;
  };

  Demands demandsOf(const Schemas &schemas) {
    Demands demands(schemas);
    for (const Schema *schema : demands.schemas)
      rules.spend(1 + schema->allOf.size() + schema->properties.size() + schema->required.size() +
                  (schema->values ? schema->values->size() : 0));
    return demands;
  }

  /// It is defined later, so schemas may refer to each other in circles.
  Rule ruleOf(const Schemas &schemas, Place place = {}, const Choices &made = {}) {
    Demands demands = demandsOf(schemas);
    // Many references to one definition share its rule.
    Schemas key = demands.schemas;
    std::erase_if(key, [](const Schema *schema) { return !schema->constrains; });
    const auto [entry, isNew] = known.try_emplace({std::move(key), place, made});
    if (isNew) {
      entry->second = rules.add();
      pending.push_back({entry->second, std::move(demands), place, made});
    }
    return entry->second;
  }

  void define(const Task &task) {
    const auto &[rule, demands, place, made] = task;
    for (const Schema *schema : demands.schemas)
      for (const Schema::Choice &choice : schema->choices)
        if (!made.contains(&choice)) {
          defineChoice(task, *schema, choice);
          return;
        }
    if (const auto values = demands.listedValues()) {
      if (place.kind != Place::Arguments) {
        defineListed(task, *values);
        return;
      }
      file.cannotEnforce(file.root(), "enum", "this model writes its arguments one by one");
    }
    const uint8_t types = demands.writtenTypes;
    if (types & Null)
      allowValue(rule, nullptr, place);
    if (types & Boolean)
      for (const bool value : {true, false})
        allowValue(rule, value, place);
    if (types & Integer)
      rules.allow(rule, {numbers.number(demands, file)});
    if (types & String)
      for (const Quoting &quoting : quotingsAt(place))
        rules.allow(rule, {strings.string(demands, quoting, file)});
    if (types & Array)
      defineArray(rule, demands);
    if ((types & Object) && demands.properties.empty())
      defineMap(task);
    else if (types & Object)
      defineRecord(task);
  }

  std::vector<Quoting> quotingsAt(Place place) {
    if (place.kind == Place::BareKey)
      return {Quoting()};
    if (place.kind == Place::BareValue)
      return {{.barred = notation.notInStrings, .unlike = lookalikesOf(place.rivals)}};
    std::vector<Quoting> all = {Quoting::json()};
    if (notation.hasSingleQuotes)
      all.push_back({.delimiter = Symbol::text("'"), .quote = '\'', .isOptional = true});
    if (!notation.quoteMarker.empty())
      all.push_back({.delimiter = notation.quoteToken ? Symbol(rules.token(*notation.quoteToken))
                                                      : Symbol::text(notation.quoteMarker),
                     .barred = notation.notInStrings,
                     .isOptional = true});
    return all;
  }

  void allowValue(Rule rule, const Json &value, Place place) {
    if (value.is_string()) {
      for (const Quoting &quoting : quotingsAt(place))
        if (auto literal = StringRules::literal(value.get<std::string>(), quoting))
          rules.allow(rule, std::move(*literal));
      return;
    }
    rules.allow(rule, {Symbol::text(value.dump())});
    if (!notation.isJson && value.is_null())
      rules.allow(rule, {Symbol::text("None")});
    if (!notation.isJson && value.is_boolean())
      rules.allow(rule, {Symbol::text(value.get<bool>() ? "True" : "False")});
  }

  void defineChoice(const Task &task, const Schema &owner, const Schema::Choice &choice) {
    Choices made = task.made;
    made.insert(&choice);
    // A reply may be in all the options at once, and each then costs as much as the grammar is
    // large. Listed values are no burden, since they become one automaton.
    const size_t open = std::ranges::count_if(
        choice.options, [&](const Schema *option) { return !demandsOf({option}).listedValues(); });
    rules.spend(open * open);
    for (const Schema *option : choice.options) {
      Schemas schemas = task.demands.schemas;
      schemas.push_back(option);
      rules.allow(task.rule, {ruleOf(schemas, task.place, made)});
      if (!choice.isExclusive || file.isLenient())
        continue;
      const Demands written = demandsOf(schemas);
      for (const Schema *other : choice.options)
        if (other != option && mightFit(written, made, demandsOf({other})))
          file.cannotEnforce(owner, "oneOf",
                             "a value might fit both " + option->path + " and " + other->path +
                                 "; use `anyOf`, or give each a required property with a `const`");
    }
  }

  /// False only if no reply to `written` fits `other`.
  bool mightFit(const Demands &written, const Choices &made, const Demands &other) {
    const uint8_t common = commonTypes(written, other);
    if (common != Object)
      return common != 0;
    const auto isSettled = [&](const Schema *schema) {
      return !schema->values && std::ranges::all_of(schema->choices, [&](const auto &choice) {
        return made.contains(&choice);
      });
    };
    // A record is written with the properties that it names, and with no others.
    if (!written.properties.empty() && std::ranges::all_of(written.schemas, isSettled))
      for (const std::string &name : other.required)
        if (std::ranges::count(written.properties, name) == 0)
          return false;
    return std::ranges::all_of(written.required, [&](const std::string &name) {
      return commonTypes(demandsOf(written.ofProperty(name)), demandsOf(other.ofProperty(name)));
    });
  }

  void defineListed(const Task &task, const std::vector<Json> &values) {
    for (const Json &value : values) {
      for (const Schema *schema : task.demands.schemas) {
        const bool isUnchecked = value.is_structured()
                                     ? (schema->suggestedTypes & typeOf(value)) != 0
                                     : (value.is_string() && (schema->pattern || schema->format)) ||
                                           (value.is_number() && schema->multipleOf);
        if (isUnchecked)
          file.cannotEnforce(*schema, "enum",
                             "its values, or that of `const`, are checked only against `type` and "
                             "the bounds of numbers and strings");
      }
      allowValue(task.rule, value, task.place);
    }
  }

  Symbol comma() const { return Symbol::text(","); }

  /// What stands around the items of an array or the members of an object, and between them.
  struct Frame {
    Sequence empty;
    Sequence start;
    Sequence separator;
    Sequence end;
  };

  Frame brackets(std::string_view pair) const {
    return {{Symbol::text(pair)},
            {Symbol::text(pair.substr(0, 1)), space},
            {comma(), space},
            {space, Symbol::text(pair.substr(1))}};
  }

  Frame frameOfObject(Place place) const {
    if (place.kind != Place::Arguments)
      return brackets("{}");
    return {.start = {Symbol::text(notation.beforeKey)},
            .separator = {Symbol::text(notation.separator + notation.beforeKey)}};
  }

  void allowList(Rule rule, const Frame &frame, Rule item, Count count) {
    if (count.has(0))
      rules.allow(rule, frame.empty);
    rules.allow(rule, joined({frame.start, {item, moreOf(frame, item, count, 1)}, frame.end}));
  }

  /// The items after the first `written`, each after a separator.
  Symbol moreOf(const Frame &frame, Rule item, Count count, int64_t written) {
    count.least = std::max<int64_t>(count.least - written, 0);
    if (count.most)
      *count.most -= written;
    return {rules.add(joined({frame.separator, {item}})), count};
  }

  void defineArray(Rule rule, const Demands &demands) {
    const Count count = demands.itemCount;
    const auto prefix = static_cast<int64_t>(demands.prefixItems);
    const Rule rest = ruleOf(demands.ofItem(prefix));
    if (prefix == 0) {
      allowList(rule, brackets("[]"), rest, count);
      return;
    }
    // `tail` is what follows the first `written` items.
    Rule tail = rules.add({moreOf(brackets("[]"), rest, count, prefix)});
    for (int64_t written = prefix - 1; written > 0; --written) {
      const Rule earlier = rules.add();
      if (count.has(written))
        rules.allow(earlier, {});
      rules.allow(earlier, {comma(), space, ruleOf(demands.ofItem(written)), tail});
      tail = earlier;
    }
    if (count.has(0))
      rules.allow(rule, {Symbol::text("[]")});
    rules.allow(rule, {Symbol::text("["), space, ruleOf(demands.ofItem(0)), tail, space,
                       Symbol::text("]")});
  }

  /// What follows a key. `name` is empty if any key may stand there.
  Rule afterKey(Place object, const std::string &name, const Schemas &value) {
    if (object.kind != Place::Arguments)
      return rules.add({Symbol::raw(R"((":" | ": "))"), ruleOf(value)});
    Place place;
    if (notation.hasBareStrings) {
      // Where any value fits, it does not matter what it is read as.
      const bool isFree = std::ranges::none_of(demandsOf(value).schemas, &Schema::constrains);
      place = {Place::BareValue, isFree ? uint8_t{0} : declared.property(name).types()};
    }
    return rules.add(
        {Symbol::text(notation.afterKey), ruleOf(value, place), Symbol::text(notation.afterValue)});
  }

  bool hasBareKeys(Place object) const {
    return object.kind == Place::Arguments || notation.hasBareInnerKeys;
  }

  bool hasQuotedKeys(Place object) const {
    return object.kind != Place::Arguments || !notation.hasBareStrings;
  }

  /// An object that names no property.
  void defineMap(const Task &task) {
    const Demands &demands = task.demands;
    for (const Schema *schema : demands.schemas)
      if (schema->propertyCount.least > 1)
        file.cannotEnforce(*schema, "minProperties",
                           "a reply might repeat a name, unless `properties` lists them");
    Schemas names = demands.collect(&Schema::propertyNames);
    names.insert(names.begin(), &anyString);
    const Rule key = rules.add();
    if (hasQuotedKeys(task.place))
      rules.allow(key, {ruleOf(names)});
    if (hasBareKeys(task.place) && !demandsOf(names).listedValues()) {
      names.insert(names.begin(), &anyWord);
      rules.allow(key, {ruleOf(names, {Place::BareKey})});
    }
    const Rule member =
        rules.add({key, afterKey(task.place, "", demands.collect(&Schema::otherProperties))});
    allowList(task.rule, frameOfObject(task.place), member, demands.propertyCount);
  }

  std::vector<Sequence> spellingsOfKey(const std::string &name, Place object) {
    const bool mayBeBare = hasBareKeys(object) && !name.empty() && !name.starts_with(' ') &&
                           !name.ends_with(' ') &&
                           name.find_first_of(notation.notInKeys) == std::string::npos;
    std::vector<Sequence> keys;
    if (mayBeBare)
      keys.push_back({Symbol::text(name)});
    if (hasQuotedKeys(object) && (!mayBeBare || object.kind != Place::Arguments))
      for (const Quoting &quoting : quotingsAt({}))
        if (auto literal = StringRules::literal(name, quoting))
          keys.push_back(std::move(*literal));
    return keys;
  }

  void defineRecord(const Task &task) {
    const Demands &demands = task.demands;
    for (const Schema *schema : demands.schemas)
      if (schema->propertyNames)
        file.cannotEnforce(*schema, "propertyNames", "properties are named beside it");
    const Frame frame = frameOfObject(task.place);
    Members members{.count = demands.propertyCount, .separator = frame.separator, .end = frame.end};
    for (const std::string &name : demands.properties)
      members.all.push_back({spellingsOfKey(name, task.place),
                             afterKey(task.place, name, demands.ofProperty(name)),
                             demands.required.contains(name)});
    if (demands.required.empty() && members.count.has(0))
      rules.allow(task.rule, frame.empty);
    // The order of an answer's properties is promised: they may lead up to a conclusion.
    const Rule some = isCall ? addWithOptionalAnywhere(members, rules) : addInOrder(members, rules);
    rules.allow(task.rule, joined({frame.start, {some}}));
  }

  const SchemaFile &file;
  const Notation notation;
  const bool isCall;
  Rules &rules;
  NumberRules &numbers;
  StringRules &strings;
  const Rule space;
  /// As the reader of bare values sees the arguments.
  const Declared declared;
  const Schema anyObject{.path = "#", .constrains = true, .types = Object};
  const Schema anyString{.path = "#", .constrains = true, .types = String};
  const Schema anyWord{.path = "#", .constrains = true, .pattern = R"(^\w[-\w.]*$)"};
  std::map<std::tuple<Schemas, Place, Choices>, Rule> known;
  std::deque<Task> pending;
};

} // namespace

Rule addSchema(const SchemaFile &file, const std::optional<Notation> &notation, Rules &rules,
               NumberRules &numbers, StringRules &strings) {
  return SchemaRules(file, notation, rules, numbers, strings).build();
}

} // namespace ingot::grammar
