// A deterministic automaton over characters, for the texts that meet several conditions at once.
#pragma once

#include "runtime/grammar/Pattern.h"

namespace ingot::grammar {

struct Automaton {
  struct Edge {
    Characters on;
    size_t target;
  };
  struct State {
    std::vector<Edge> edges;
    bool accepts = false;
  };

  /// Adds the work that it took to `steps`. Fails, in a few words, once they or the states are past
  /// their limits.
  Automaton(const std::vector<Condition> &conditions, size_t &steps);

  std::optional<size_t> after(size_t state, char32_t code) const;

  /// It starts in the first. Every edge leads to a state from which a text can end.
  std::vector<State> states;
};

} // namespace ingot::grammar
