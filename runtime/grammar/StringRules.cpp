#include "runtime/grammar/StringRules.h"

#include "runtime/grammar/Regex.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <iomanip>

namespace ingot::grammar {
namespace {

const std::string Plain = R"([^"\\\x00-\x1f])";

/// A `maxLength` beside a `format` takes a copy of the format's states for each character. A date,
/// an address or a URL is short, so the bound is lowered to this, which keeps the grammar small.
constexpr int64_t LongestOfFormat = 512;

const std::string Date =
    R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))"
    R"(|([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29))";
const std::string Time =
    R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[-+]([01]\d|2[0-3]):[0-5]\d))";
const std::string Label = R"([a-zA-Z0-9]+(-[a-zA-Z0-9]+)*)";
const std::string ShortLabel = "[a-z0-9]([-a-z0-9]{0,22}[a-z0-9])?";
const std::string Host = Label + R"((\.)" + Label + ")*";
const std::string Octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
const std::string UriText = R"(([-\w.~!$&'()*+,;=:@/?]|%[0-9a-fA-F]{2})*)";

/// Each matches the usual spellings of its format, and nothing that is not of it.
const std::map<std::string, std::string> Formats = {
    {"date", Date},
    {"time", Time},
    {"date-time", Date + "T" + Time},
    {"duration", R"(P(\d+W|(\d+D|\d+M(\d+D)?|\d+Y(\d+M(\d+D)?)?))"
                 R"(|(\d+D)?T(\d+S|\d+M(\d+S)?|\d+H(\d+M(\d+S)?)?)))"},
    {"email", R"([-\w+]+(\.[-\w+]+)*@)" + Host + R"(\.[a-zA-Z][a-zA-Z]+)"},
    {"hostname", ShortLabel + R"((\.)" + ShortLabel + "){0,4}"},
    {"ipv4", "(" + Octet + R"(\.){3})" + Octet},
    {"ipv6", R"(([0-9a-f]{1,4}:){7}[0-9a-f]{1,4})"
             R"(|([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,2})?::([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,3})?)"},
    {"uri", R"([a-z][-a-z0-9+.]*:(//)" + Host + R"((:\d{1,4})?([/?])" + UriText + R"()?|\w)" +
                UriText + ")(#" + UriText + ")?"},
    {"uuid", R"([0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"}};

std::string classOf(const Characters &characters) {
  std::ostringstream out;
  out << '[' << std::hex << std::setfill('0');
  for (const auto &[first, last] : characters.spans())
    out << "\\U" << std::setw(8) << uint32_t{first} << "-\\U" << std::setw(8) << uint32_t{last};
  out << ']';
  return out.str();
}

/// As JSON has it, but between these quotes.
std::string escaped(const std::string &text, char quote) {
  std::string result;
  for (const char character : text) {
    if (character == quote || character == '\\') {
      result += {'\\', character};
    } else if (static_cast<uint8_t>(character) < ' ') {
      const std::string json = Json(std::string{character}).dump();
      result += json.substr(1, json.size() - 2);
    } else {
      result += character;
    }
  }
  return result;
}

/// A state of an automaton, and how many characters have led to it.
using Position = std::pair<size_t, int64_t>;

Position after(Position from, const Automaton::Edge &edge, Count length) {
  // Without an upper bound, counts need not be told apart once they are enough.
  return {edge.target, length.most ? from.second + 1 : std::min(from.second + 1, length.least)};
}

} // namespace

Rule StringRules::string(const Demands &demands, const Quoting &quoting, const SchemaFile &file) {
  // XGrammar counts quickly only between JSON's quotes. Elsewhere it slows each token down, which
  // only a strict tool is worth.
  const Count length = file.isLenient() && quoting.quote == 0 ? Count() : demands.length;
  Patterns patterns;
  bool hasFormat = false;
  const Schema *culprit = demands.schemas.empty() ? &file.root() : demands.schemas.back();
  const char *keyword = length.most ? "maxLength" : "minLength";
  for (const Schema *schema : demands.schemas) {
    if (schema->format && Formats.contains(*schema->format)) {
      patterns.insert("^(" + Formats.at(*schema->format) + ")$");
      hasFormat = true;
      std::tie(culprit, keyword) = std::pair(schema, "format");
    } else if (schema->format) {
      file.cannotEnforce(*schema, "format", "there is no rule for " + *schema->format);
    }
    if (schema->pattern) {
      patterns.insert(*schema->pattern);
      std::tie(culprit, keyword) = std::pair(schema, "pattern");
    }
  }
  const bool isCounted = length.least > 0 || length.most;
  if (patterns.empty() && quoting.unlike.empty() && (!isCounted || quoting.quote != 0))
    return withoutPattern(length, quoting);
  try {
    return matching(patterns, length, quoting, hasFormat);
  } catch (const Error &error) {
    if (quoting.isOptional && !file.isLenient())
      return rules.add();
    file.cannotEnforce(*culprit, keyword, error.what());
    return withoutPattern(length, quoting);
  }
}

std::optional<Sequence> StringRules::literal(const std::string &value, const Quoting &quoting) {
  for (const std::string &text : quoting.barred)
    if (value.find(text) != std::string::npos)
      return std::nullopt;
  if (quoting.quote != 0)
    return Sequence{Symbol::text(quoting.quote + escaped(value, quoting.quote) + quoting.quote)};
  return Sequence{quoting.delimiter, Symbol::text(value), quoting.delimiter};
}

Rule StringRules::withoutPattern(Count length, const Quoting &quoting) {
  const Symbol &delimiter = quoting.delimiter;
  if (quoting.quote == 0)
    return rules.add({delimiter, rules.textWithout(quoting.barred), delimiter});
  if (length.least == 0 && !length.most) {
    const char quote = quoting.quote;
    return rules.shared(
        ebnfOfRegex(concat(quote, "([^", quote, R"(\\\x00-\x1f]|\\)", quote == '"' ? '/' : quote,
                           "|", EscapePattern, ")*", quote)));
  }
  // JSON's quotes are always allowed beside any others, so those need not count.
  if (quoting.quote != '"')
    return rules.add();
  // XGrammar counts quickly only in this shape: a negated class, and then a byte that it excludes.
  hasCounted = true;
  return rules.add({delimiter, Symbol::raw(Plain, length), delimiter});
}

Rule StringRules::matching(const Patterns &patterns, Count length, const Quoting &quoting,
                           bool mayShorten) {
  if (mayShorten && length.most && length.least < LongestOfFormat / 2)
    length.most = std::min(*length.most, LongestOfFormat);
  const std::string key = Json::array({patterns, length.least, length.most.value_or(-1),
                                       quoting.quote, quoting.barred, quoting.unlike})
                              .dump() +
                          quoting.delimiter.ebnf;
  if (const auto found = known.find(key); found != known.end())
    return found->second;

  std::vector<Condition> conditions;
  for (const std::string &pattern : patterns)
    std::ranges::move(parsePattern(pattern), std::back_inserter(conditions));
  std::ranges::transform(quoting.barred, std::back_inserter(conditions), lacking);
  if (!quoting.unlike.empty())
    conditions.push_back({parsePattern(quoting.unlike).front().expression, true});
  return known[key] = rulesOf(Automaton(conditions, steps), length, quoting);
}

/// A rule for each position, which matches the rest of the string.
Rule StringRules::rulesOf(const Automaton &automaton, Count length, const Quoting &quoting) {
  size_t &states = statesUsed[quoting.delimiter.ebnf];
  // All are found before any rule is added, so a refusal leaves the grammar as it was.
  std::map<Position, Rule> ruleAt = {{{0, 0}, {}}};
  std::vector<Position> positions = {{0, 0}};
  for (size_t next = 0; next < positions.size(); ++next) {
    ++steps;
    if (steps > limits::MaxPatternSteps || states + positions.size() > limits::MaxPatternStates)
      fail("the patterns and lengths together need more than ", limits::MaxPatternStates,
           " states");
    const Position from = positions[next];
    for (const Automaton::Edge &edge : automaton.states[from.first].edges)
      if (const Position to = after(from, edge, length);
          from.second != length.most && ruleAt.try_emplace(to).second)
        positions.push_back(to);
  }
  states += positions.size();

  for (auto &[position, rule] : ruleAt)
    rule = rules.add();
  std::map<const Automaton::Edge *, Rule> spelled;
  for (const auto &[from, rule] : ruleAt) {
    const Automaton::State &state = automaton.states[from.first];
    if (state.accepts && length.has(from.second))
      rules.allow(rule, {quoting.delimiter});
    if (from.second == length.most)
      continue;
    for (const Automaton::Edge &edge : state.edges) {
      if (!spelled.contains(&edge))
        spelled[&edge] = spellings(edge.on, quoting.quote);
      rules.allow(rule, {spelled[&edge], ruleAt.at(after(from, edge, length))});
    }
  }
  return rules.add({quoting.delimiter, ruleAt.at({0, 0})});
}

/// One of these characters, with an escape only where it needs one.
Rule StringRules::spellings(const Characters &characters, char quote) {
  const auto [entry, isNew] = known.try_emplace(quote + classOf(characters));
  if (!isNew)
    return entry->second;
  const Rule rule = entry->second = rules.add();
  const Characters special =
      quote == 0 ? Characters()
                 : Characters::between(0, 0x1F) |
                       Characters::of(std::u32string{U'\\', static_cast<char32_t>(quote)});
  if (const Characters plain = characters & ~special; !plain.spans().empty())
    rules.allow(rule, {Symbol::raw(classOf(plain))});
  // The escapes by all but their last character, which is then one class: \u001 and [0-9a-f].
  std::map<std::string, std::u32string> endings;
  for (char32_t code = 0; code < 0x80; ++code)
    if (special.has(code) && characters.has(code)) {
      const std::string escape = escaped({static_cast<char>(code)}, quote);
      endings[escape.substr(0, escape.size() - 1)] += static_cast<char32_t>(escape.back());
    }
  for (const auto &[start, last] : endings)
    rules.allow(rule, {Symbol::text(start), Symbol::raw(classOf(Characters::of(last)))});
  return rule;
}

} // namespace ingot::grammar
