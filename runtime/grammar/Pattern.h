// The regular expressions of schemas, in JavaScript's dialect.
//
// XGrammar reads such expressions too, but not exactly: it lets a count above 128 leak out of its
// group, skips anchors and lookaheads, takes quadratic time for a count, and cannot join two.
#pragma once

#include "runtime/grammar/Characters.h"
#include "runtime/grammar/Count.h"

namespace ingot::grammar {

struct Expression {
  enum Kind { OneOf, InOrder, AnyOf, Repeated, Start, End };

  Kind kind;
  /// Of OneOf.
  Characters characters;
  std::vector<Expression> parts;
  /// Of Repeated, which has one part.
  Count count;
};

/// A text meets it if the expression matches anywhere in it or, if it is negated, nowhere.
struct Condition {
  Expression expression;
  bool isNegated = false;
};

/// A text matches the pattern if it meets all of these. There are several if the pattern begins
/// with lookaheads, as `^(?!\.)\S+$` does. Fails with the reason, in a few words.
std::vector<Condition> parsePattern(std::string_view pattern);

/// That a text does not hold this one.
Condition lacking(std::string_view text);

} // namespace ingot::grammar
