// A context-free grammar while it is built, and its text in XGrammar's EBNF.
#pragma once

#include "runtime/grammar/Count.h"

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::grammar {

/// XGrammar is told that markers such as <think> are spelled with this noncharacter and with a byte
/// that no UTF-8 has. So no text matches them, and only their ids do.
constexpr std::string_view MarkerSign = "\uFDD0";

enum class Rule : uint32_t {};

/// One part of a sequence.
struct Symbol {
  Symbol(Rule rule, Count count = {1, 1}) : rule(rule), count(count) {}
  /// A class of characters, or any other expression that names no rule.
  static Symbol raw(std::string ebnf, Count count = {1, 1}) { return {std::move(ebnf), count}; }
  static Symbol text(std::string_view bytes);

  std::optional<Rule> rule;
  std::string ebnf;
  Count count;

private:
  Symbol(std::string ebnf, Count count) : ebnf(std::move(ebnf)), count(count) {}
};

using Sequence = std::vector<Symbol>;

Sequence joined(std::initializer_list<Sequence> parts);

/// XGrammar makes one automaton of each rule, in which alternatives share the text that they begin
/// with. It needs a mask for each rule that a reply may be in. So a wide choice is cheap only if
/// its alternatives begin with their text, and not with rules of their own.
///
/// A rule without alternatives matches nothing, and neither does a sequence that needs it. Those
/// are left out of the text, so a reply can never be led where it cannot end.
class Rules {
public:
  /// Without alternatives.
  Rule add();
  void allow(Rule rule, Sequence alternative);
  Rule add(Sequence only);
  /// The one rule for this expression, which names no rule.
  Rule shared(const std::string &ebnf);
  Rule token(int32_t id);
  /// Any text that holds none of these.
  Rule textWithout(const std::vector<std::string> &barred);

  /// Fails once a grammar has taken too many steps to build. Adding to it counts by itself.
  void spend(size_t steps);
  size_t size() const { return spent; }

  /// For each rule, whether any text matches it.
  std::vector<bool> findMatchable() const;
  std::string print(Rule root) const;

private:
  std::vector<std::vector<Sequence>> alternatives;
  std::map<std::string, Rule> sharedRules;
  size_t spent = 0;
};

} // namespace ingot::grammar
