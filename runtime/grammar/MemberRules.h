// The orders in which the named properties of an object may come.
#pragma once

#include "runtime/grammar/Rules.h"

namespace ingot::grammar {

struct Member {
  /// The ways to write its key, and what follows that.
  std::vector<Sequence> keys;
  Rule value;
  bool isRequired;
};

struct Members {
  std::vector<Member> all;
  Count count;
  Sequence separator;
  /// What follows the last one.
  Sequence end;
};

/// At least one member and the end. The members keep their order.
Rule addInOrder(const Members &members, Rules &rules);

/// Likewise, but an optional one may come anywhere. A model that means to give it would otherwise
/// lose it by first writing one that is declared later.
Rule addWithOptionalAnywhere(const Members &members, Rules &rules);

} // namespace ingot::grammar
