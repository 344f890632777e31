// The one file that reaches past XGrammar's public headers, which its pinned version allows.
#include "runtime/grammar/Regex.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <grammar_functor.h>
#include <json_schema_converter.h>

namespace {

/// XGrammar only warns of what it leaves out of a pattern.
thread_local std::string lastWarning;

} // namespace

// NOLINTBEGIN(readability-identifier-naming): XGrammar calls these, instead of printing.
void xgrammar::LogFatalImpl(const std::string &, int, const std::string &message) {
  ingot::fail("the grammar cannot be used: ", message);
}

void xgrammar::LogMessageImpl(const std::string &, int, int, const std::string &message) {
  lastWarning = message;
}
// NOLINTEND(readability-identifier-naming)

namespace ingot::grammar {
namespace {

std::optional<std::string> unlessEmpty(std::string expression) {
  return expression == "^()$" ? std::nullopt : std::optional(std::move(expression));
}

/// Calls `visit(index)` for each character that is neither escaped nor in a class.
template <typename Visit>
void forEachOperator(std::string_view expression, Visit visit) {
  bool isInClass = false;
  for (size_t at = 0; at < expression.size(); ++at) {
    if (expression[at] == '\\')
      ++at;
    else if (isInClass || expression[at] == '[')
      isInClass = expression[at] != ']';
    else
      visit(at);
  }
  if (isInClass)
    fail("its brackets do not match");
}

/// XGrammar skips an optional group by a jump from its first state to its last, though those may
/// lie within it: `(ab{1,2})?` matches "b". Empty groups at both ends give it states of its own.
std::string withPaddedGroups(std::string_view expression) {
  std::string padded;
  size_t copied = 0;
  forEachOperator(expression, [&](size_t at) {
    if (expression[at] != '(' && expression[at] != ')')
      return;
    padded += expression.substr(copied, at - copied);
    padded += expression[at] == '(' ? "(()(" : ")())";
    copied = at + 1;
  });
  return padded += expression.substr(copied);
}

xgrammar::FSMWithStartEnd automatonOf(std::string_view expression) {
  lastWarning.clear();
  auto result =
      xgrammar::GrammarFSMBuilder::Regex(withPaddedGroups(expression), /*json_string=*/true);
  if (result.IsErr())
    fail(std::move(result).UnwrapErr().what());
  if (!lastWarning.empty())
    fail("it has a lookahead, an anchor in its middle or an unknown escape");
  return std::move(result).Unwrap();
}

/// Whether each state that can be reached leads on to an end. A class that holds only what JSON
/// must escape leaves one that does not.
bool alwaysEnds(const xgrammar::FSMWithStartEnd &automaton) {
  std::unordered_set<int> reachable;
  automaton.GetReachableStates(&reachable);
  return std::ranges::all_of(reachable,
                             [&](int state) {
                               return automaton.IsEndState(state) ||
                                      !automaton.GetFsm().GetEdges(state).empty();
                             }) &&
         std::ranges::any_of(reachable, [&](int state) { return automaton.IsEndState(state); });
}

} // namespace

std::string ebnfOfRegex(std::string_view expression, bool isInString) {
  return concat("Regex(", Symbol::text(withPaddedGroups(expression)).ebnf,
                isInString ? ", json_string=true)" : ")");
}

std::optional<std::string> integersBetween(std::optional<int64_t> least,
                                           std::optional<int64_t> most) {
  if (!least && !most)
    return R"(0|-?[1-9]\d{0,18})";
  return unlessEmpty(xgrammar::GenerateRangeRegex(least, most));
}

std::optional<std::string> decimalsBetween(const std::optional<Bound> &lower,
                                           const std::optional<Bound> &upper) {
  if (!lower && !upper)
    return R"(-?(0|[1-9]\d{0,17})(\.\d{1,6})?)";
  // XGrammar takes doubles, and a large integer may lie between two.
  const auto inner = [](const std::optional<Bound> &bound, int sign) -> std::optional<double> {
    if (!bound)
      return std::nullopt;
    const auto rounded = static_cast<double>(bound->value);
    return rounded * sign < bound->value * sign ? std::nextafter(rounded, sign * HUGE_VAL)
                                                : rounded;
  };
  return unlessEmpty(xgrammar::GenerateFloatRangeRegex(
      inner(lower, 1), inner(upper, -1), lower && lower->isExclusive, upper && upper->isExclusive));
}

std::string wholeMatchOf(std::string_view pattern) {
  if (pattern.size() > limits::MaxPatternBytes)
    fail("it has more than ", limits::MaxPatternBytes, " bytes");
  std::string whole;
  size_t start = 0;
  size_t afterAnchor = std::string_view::npos;
  const auto addAlternative = [&](size_t end) {
    const bool startsInAnchor = start < end && pattern[start] == '^';
    const bool endsInAnchor = afterAnchor == end;
    const size_t first = start + (startsInAnchor ? 1 : 0);
    whole += concat(start == 0 ? "" : "|", startsInAnchor ? "" : ".*", "(",
                    pattern.substr(first, end - first - (endsInAnchor ? 1 : 0)), ")",
                    endsInAnchor ? "" : ".*");
    start = end + 1;
  };
  int depth = 0;
  forEachOperator(pattern, [&](size_t at) {
    if (pattern[at] == '|' && depth == 0)
      addAlternative(at);
    else if (pattern[at] == '$')
      afterAnchor = at + 1;
    else if (pattern[at] == '(' && ++depth > limits::MaxPatternDepth)
      fail("it nests more than ", limits::MaxPatternDepth, " deep");
    else if (pattern[at] == ')' && --depth < 0)
      fail("its brackets do not match");
  });
  if (depth != 0)
    fail("its brackets do not match");
  addAlternative(pattern.size());
  return whole;
}

bool matchesEmpty(std::string_view pattern) {
  return automatonOf(wholeMatchOf(pattern)).AcceptString("");
}

size_t statesOf(const std::string &expression) {
  const xgrammar::FSMWithStartEnd automaton = automatonOf(expression);
  if (!alwaysEnds(automaton))
    fail("it needs a quote, a backslash or a control character");
  return automaton.NumStates();
}

} // namespace ingot::grammar
