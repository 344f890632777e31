#include "runtime/grammar/SchemaRules.h"

#include "runtime/grammar/Regex.h"

#include <ranges>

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

class SchemaRules {
public:
  SchemaRules(const SchemaFile &file, Rules &rules, ScalarRules &scalars)
      : file(file), rules(rules), scalars(scalars), space(rules.shared(ebnfOfRegex(Space))) {}

  Rule build() {
    const Rule root = ruleOf({&file.root()});
    for (; !pending.empty(); pending.pop_front())
      define(pending.front());
    return root;
  }

private:
  struct Task {
    Rule rule;
    Demands demands;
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
  Rule ruleOf(const Schemas &schemas, const Choices &made = {}) {
    Demands demands = demandsOf(schemas);
    // Many references to one definition share its rule.
    Schemas key = demands.schemas;
    std::erase_if(key, [](const Schema *schema) { return !schema->constrains; });
    const auto [entry, isNew] = known.try_emplace({std::move(key), made});
    if (isNew) {
      entry->second = rules.add();
      pending.push_back({entry->second, std::move(demands), made});
    }
    return entry->second;
  }

  void define(const Task &task) {
    const auto &[rule, demands, made] = task;
    for (const Schema *schema : demands.schemas)
      for (const Schema::Choice &choice : schema->choices)
        if (!made.contains(&choice)) {
          defineChoice(task, *schema, choice);
          return;
        }
    if (const auto values = demands.listedValues()) {
      defineListed(rule, demands, *values);
      return;
    }
    const uint8_t types = demands.writtenTypes;
    if (types & Null)
      rules.allow(rule, {Symbol::text("null")});
    if (types & Boolean)
      for (const char *word : {"true", "false"})
        rules.allow(rule, {Symbol::text(word)});
    if (types & Integer)
      rules.allow(rule, {scalars.number(demands, file)});
    if (types & String)
      rules.allow(rule, {scalars.string(demands, file)});
    if (types & Array)
      defineArray(rule, demands);
    if ((types & Object) && demands.properties.empty())
      defineMap(rule, demands);
    else if (types & Object)
      defineRecord(rule, demands);
  }

  void defineChoice(const Task &task, const Schema &owner, const Schema::Choice &choice) {
    Choices made = task.made;
    made.insert(&choice);
    for (const Schema *option : choice.options) {
      Schemas schemas = task.demands.schemas;
      schemas.push_back(option);
      rules.allow(task.rule, {ruleOf(schemas, made)});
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

  void defineListed(Rule rule, const Demands &demands, const std::vector<Json> &values) {
    for (const Json &value : values) {
      for (const Schema *schema : demands.schemas) {
        const bool isUnchecked = value.is_structured()
                                     ? (schema->suggestedTypes & typeOf(value)) != 0
                                     : (value.is_string() && (schema->pattern || schema->format)) ||
                                           (value.is_number() && schema->multipleOf);
        if (isUnchecked)
          file.cannotEnforce(*schema, "enum",
                             "its values, or that of `const`, are checked only against `type` and "
                             "the bounds of numbers and strings");
      }
      rules.allow(rule, {Symbol::text(value.dump())});
    }
  }

  Symbol comma() const { return Symbol::text(","); }

  /// So many items with commas between them, in brackets.
  void allowList(Rule rule, const char *brackets, Rule item, Count count) {
    const Symbol open = Symbol::text({brackets, 1});
    const Symbol close = Symbol::text({brackets + 1, 1});
    if (count.has(0))
      rules.allow(rule, {open, close});
    rules.allow(rule, {open, space, item, moreOf(item, count, 1), space, close});
  }

  /// The items after the first `written`, each after a comma.
  Symbol moreOf(Rule item, Count count, int64_t written) {
    count.least = std::max<int64_t>(count.least - written, 0);
    if (count.most)
      *count.most -= written;
    return {rules.add({comma(), space, item}), count};
  }

  void defineArray(Rule rule, const Demands &demands) {
    const Count count = demands.itemCount;
    const auto prefix = static_cast<int64_t>(demands.prefixItems);
    const Rule rest = ruleOf(demands.ofItem(prefix));
    if (prefix == 0) {
      allowList(rule, "[]", rest, count);
      return;
    }
    // `tail` is what follows the first `written` items.
    Rule tail = rules.add({moreOf(rest, count, prefix)});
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

  Symbol colon() const { return Symbol::raw(R"((":" | ": "))"); }

  /// An object that names no property.
  void defineMap(Rule rule, const Demands &demands) {
    for (const Schema *schema : demands.schemas)
      if (schema->propertyCount.least > 1)
        file.cannotEnforce(*schema, "minProperties",
                           "a reply might repeat a name, unless `properties` lists them");
    Schemas names = demands.collect(&Schema::propertyNames);
    names.push_back(&anyString);
    const Rule member =
        rules.add({ruleOf(names), colon(), ruleOf(demands.collect(&Schema::otherProperties))});
    allowList(rule, "{}", member, demands.propertyCount);
  }

  void defineRecord(Rule rule, const Demands &demands) {
    for (const Schema *schema : demands.schemas)
      if (schema->propertyNames)
        file.cannotEnforce(*schema, "propertyNames", "properties are named beside it");
    const Count count = demands.propertyCount;
    // tails[n] is what follows once n properties are written. Past `counted`, n does not matter.
    const int64_t named = std::ssize(demands.properties);
    const bool isCapped = count.most && *count.most < named;
    const int64_t counted = std::max<int64_t>(isCapped ? *count.most + 1 : count.least, 1);
    std::vector<Rule> tails;
    for (int64_t written = 0; written <= counted; ++written) {
      tails.push_back(rules.add());
      if (count.has(written))
        rules.allow(tails.back(), written == 0 ? Sequence() : Sequence{space});
    }
    for (const std::string &name : std::views::reverse(demands.properties)) {
      const Rule member =
          rules.add({Symbol::text(Json(name).dump()), colon(), ruleOf(demands.ofProperty(name))});
      std::vector<Rule> earlier;
      for (int64_t written = 0; written <= counted; ++written) {
        earlier.push_back(rules.add());
        const Rule next = tails[std::min(written + 1, counted)];
        rules.allow(earlier.back(), written == 0 ? Sequence{space, member, next}
                                                 : Sequence{comma(), space, member, next});
        if (!demands.required.contains(name))
          rules.allow(earlier.back(), {tails[written]});
      }
      tails = std::move(earlier);
    }
    rules.allow(rule, {Symbol::text("{"), tails[0], Symbol::text("}")});
  }

  const SchemaFile &file;
  Rules &rules;
  ScalarRules &scalars;
  const Rule space;
  const Schema anyString{.constrains = true, .types = String};
  std::map<std::pair<Schemas, Choices>, Rule> known;
  std::deque<Task> pending;
};

} // namespace

Rule addSchema(const SchemaFile &file, Rules &rules, ScalarRules &scalars) {
  return SchemaRules(file, rules, scalars).build();
}

} // namespace ingot::grammar
