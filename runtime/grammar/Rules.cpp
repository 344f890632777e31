#include "runtime/grammar/Rules.h"

#include "runtime/support/Failures.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <iomanip>
#include <utility>

namespace ingot::grammar {
namespace {

/// XGrammar makes a rule for each repeat of a rule, up to so many.
constexpr int64_t UnrolledRepeats = 128;

size_t indexOf(Rule rule) { return static_cast<size_t>(rule); }

bool needs(const Symbol &symbol) { return symbol.rule && symbol.count.least > 0; }

void printSequence(std::ostream &out, const Sequence &sequence,
                   const std::vector<bool> &matchable) {
  bool isEmpty = true;
  for (const Symbol &symbol : sequence) {
    if (symbol.count.most == 0 || (symbol.rule && !matchable[indexOf(*symbol.rule)]))
      continue;
    isEmpty = false;
    out << ' ' << (symbol.rule ? concat('r', indexOf(*symbol.rule)) : symbol.ebnf);
    if (symbol.count.least == 0 && !symbol.count.most)
      out << '*';
    else if (symbol.count.least != 1 || symbol.count.most != 1)
      out << '{' << symbol.count.least << ','
          << (symbol.count.most ? std::to_string(*symbol.count.most) : "") << '}';
  }
  if (isEmpty)
    out << R"( "")";
}

} // namespace

Symbol Symbol::text(std::string_view bytes) {
  std::ostringstream out;
  out << '"' << std::hex << std::setfill('0');
  for (const char byte : bytes) {
    if (static_cast<uint8_t>(byte) < ' ')
      out << "\\u" << std::setw(4) << int{byte};
    else
      out << (byte == '"' || byte == '\\' ? "\\" : "") << byte;
  }
  out << '"';
  return raw(out.str());
}

Sequence joined(std::initializer_list<Sequence> parts) {
  Sequence whole;
  for (const Sequence &part : parts)
    whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

Rule Rules::add() {
  spend(1);
  alternatives.emplace_back();
  return static_cast<Rule>(alternatives.size() - 1);
}

void Rules::allow(Rule rule, Sequence alternative) {
  for (const Symbol &symbol : alternative) {
    if (symbol.count.isEmpty())
      return;
    spend(1 + symbol.ebnf.size());
    if (const int64_t copies = symbol.count.most.value_or(symbol.count.least); symbol.rule)
      spend(copies > 1 ? 5 * std::min(copies, UnrolledRepeats) : 0);
  }
  alternatives[indexOf(rule)].push_back(std::move(alternative));
}

Rule Rules::add(Sequence only) {
  const Rule rule = add();
  allow(rule, std::move(only));
  return rule;
}

Rule Rules::shared(const std::string &ebnf) {
  if (!sharedRules.contains(ebnf))
    sharedRules.emplace(ebnf, add({Symbol::raw(ebnf)}));
  return sharedRules.at(ebnf);
}

Rule Rules::token(int32_t id) { return shared(concat("Token(", id, ")")); }

Rule Rules::textWithout(const std::vector<std::string> &barred) {
  if (barred.empty())
    return shared("[^]*");
  // A dispatch takes even bytes that are not UTF-8, and so would take markers.
  std::string excluded = Symbol::text(MarkerSign).ebnf;
  for (const std::string &text : barred)
    excluded += ", " + Symbol::text(text).ebnf;
  return shared("TagDispatch(excludes=(" + excluded + "))");
}

void Rules::spend(size_t steps) {
  spent += steps;
  if (spent > limits::MaxGrammarSize)
    failAs<InvalidArgument>("the schema is too large or too intricate: its grammar would have "
                            "more than ",
                            limits::MaxGrammarSize, " parts");
}

std::vector<bool> Rules::findMatchable() const {
  struct Waiting {
    size_t rule;
    size_t unknown = 0;
  };
  std::vector<Waiting> sequences;
  std::vector<std::vector<size_t>> users(alternatives.size());
  std::vector<size_t> found;
  for (size_t rule = 0; rule < alternatives.size(); ++rule)
    for (const Sequence &sequence : alternatives[rule]) {
      Waiting &waiting = sequences.emplace_back(Waiting{rule});
      for (const Symbol &symbol : sequence)
        if (needs(symbol)) {
          users[indexOf(*symbol.rule)].push_back(sequences.size() - 1);
          ++waiting.unknown;
        }
      if (waiting.unknown == 0)
        found.push_back(rule);
    }
  std::vector<bool> matchable(alternatives.size());
  while (!found.empty()) {
    const size_t rule = found.back();
    found.pop_back();
    if (matchable[rule])
      continue;
    matchable[rule] = true;
    for (const size_t user : users[rule])
      if (--sequences[user].unknown == 0)
        found.push_back(sequences[user].rule);
  }
  return matchable;
}

std::string Rules::print(Rule root) const {
  const std::vector<bool> matchable = findMatchable();
  if (!matchable[indexOf(root)])
    failAs<InvalidArgument>("no reply has the form that is asked for");
  const auto isDead = [&](const Symbol &symbol) {
    return needs(symbol) && !matchable[indexOf(*symbol.rule)];
  };
  std::ostringstream out;
  out << "root ::= r" << indexOf(root) << '\n';
  for (size_t rule = 0; rule < alternatives.size(); ++rule) {
    if (!matchable[rule])
      continue;
    out << 'r' << rule;
    const char *separator = " ::=";
    for (const Sequence &sequence : alternatives[rule]) {
      if (std::ranges::any_of(sequence, isDead))
        continue;
      out << std::exchange(separator, " |");
      printSequence(out, sequence, matchable);
    }
    out << '\n';
  }
  return out.str();
}

} // namespace ingot::grammar
