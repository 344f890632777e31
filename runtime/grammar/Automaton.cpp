// The conditions become one nondeterministic automaton, by Thompson's construction. Each set of its
// nodes that some text reaches is then a state.
#include "runtime/grammar/Automaton.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace ingot::grammar {
namespace {

/// In ascending order.
using Nodes = std::vector<size_t>;

class Nondeterministic {
public:
  Nondeterministic(const std::vector<Condition> &conditions, size_t &steps) : steps(steps) {
    for (const auto &[expression, isNegated] : conditions) {
      Goal goal{.matchedAtEnd = add({.on = &nothing}), .isNegated = isNegated};
      goal.matched = add({.on = &anything, .next = {nodes.size()}});
      // A match may start anywhere.
      const size_t start = add({});
      const size_t first = build(expression, goal.matched);
      const size_t skip = add({.on = &anything, .next = {start}});
      nodes[start].next = {first, skip};
      starts.push_back(start);
      goal.end = nodes.size();
      goals.push_back(goal);
    }
    visited.resize(2 * nodes.size());
  }

  Nodes first() { return closure(starts, true); }

  bool accepts(const Nodes &state) const {
    return std::ranges::all_of(goals, [&](const Goal &goal) {
      return goal.isNegated != (std::ranges::binary_search(state, goal.matched) ||
                                std::ranges::binary_search(state, goal.matchedAtEnd));
    });
  }

  /// The states that can follow, each with the characters that lead to it.
  std::map<Nodes, std::vector<Characters::Span>> successors(const Nodes &state) {
    // Between two borders, all characters have the same effect.
    std::vector<char32_t> borders = {0, 0x110000};
    for (const size_t node : state)
      for (const auto &[first, last] : nodes[node].on->spans())
        borders.insert(borders.end(), {first, char32_t{last + 1}});
    spend(borders.size());
    std::ranges::sort(borders);
    borders.erase(std::ranges::unique(borders).begin(), borders.end());

    std::map<Nodes, std::vector<Characters::Span>> moves;
    for (size_t i = 0; i + 1 < borders.size(); ++i) {
      spend(1 + state.size());
      Nodes moved;
      for (const size_t node : state)
        if (nodes[node].on->has(borders[i]))
          moved.push_back(nodes[node].next[0]);
      moves[moved].emplace_back(borders[i], borders[i + 1] - 1);
    }
    std::map<Nodes, std::vector<Characters::Span>> found;
    for (const auto &[moved, spans] : moves)
      if (const Nodes next = closure(moved, false); !hasFailed(next))
        std::ranges::copy(spans, std::back_inserter(found[next]));
    return found;
  }

private:
  struct Node {
    /// Null if it is passed without a character.
    const Characters *on = nullptr;
    Nodes next;
    bool needsStart = false;
    bool needsEnd = false;
  };

  /// Of one condition, whose nodes run from `matchedAtEnd` to before `end`.
  struct Goal {
    /// The expression matches if the text ends here; and whatever follows.
    size_t matchedAtEnd = 0;
    size_t matched = 0;
    size_t end = 0;
    bool isNegated = false;
  };

  void spend(size_t more) {
    steps += more;
    if (steps > limits::MaxPatternSteps)
      fail("the patterns together are too intricate");
  }

  size_t add(Node node) {
    if (nodes.size() > 8 * limits::MaxPatternStates)
      fail("it needs more than ", limits::MaxPatternStates, " states");
    nodes.push_back(std::move(node));
    return nodes.size() - 1;
  }

  /// Returns the node from which a match of the expression leads to `next`.
  size_t build(const Expression &expression, size_t next) {
    spend(1);
    switch (expression.kind) {
    case Expression::OneOf:
      return add({.on = &expression.characters, .next = {next}});
    case Expression::InOrder:
      for (const Expression &part : std::views::reverse(expression.parts))
        next = build(part, next);
      return next;
    case Expression::AnyOf: {
      Nodes options;
      for (const Expression &part : expression.parts)
        options.push_back(build(part, next));
      return options.size() == 1 ? options[0] : add({.next = options});
    }
    case Expression::Repeated:
      return buildRepeated(expression.parts[0], expression.count, next);
    default:
      return add({.next = {next},
                  .needsStart = expression.kind == Expression::Start,
                  .needsEnd = expression.kind == Expression::End});
    }
  }

  size_t buildRepeated(const Expression &part, Count count, size_t next) {
    size_t entry = next;
    if (!count.most) {
      entry = add({});
      const size_t again = build(part, entry);
      nodes[entry].next = {again, next};
    }
    for (int64_t i = count.least; i < count.most.value_or(0); ++i)
      entry = add({.next = {build(part, entry), next}});
    for (int64_t i = 0; i < count.least; ++i)
      entry = build(part, entry);
    return entry;
  }

  /// The nodes that take a character, or mark a match, and are reached from these without one.
  Nodes closure(const Nodes &from, bool isAtStart) {
    ++round;
    Nodes reached;
    std::vector<std::pair<size_t, bool>> pending;
    for (const size_t node : from)
      pending.emplace_back(node, false);
    while (!pending.empty()) {
      const auto [index, isAtEnd] = pending.back();
      pending.pop_back();
      spend(1);
      const Node &node = nodes[index];
      if (std::exchange(visited[2 * index + static_cast<size_t>(isAtEnd)], round) == round)
        continue;
      if (node.on == nullptr && (isAtStart || !node.needsStart)) {
        for (const size_t next : node.next)
          pending.emplace_back(next, isAtEnd || node.needsEnd);
      } else if (node.on != nullptr && !isAtEnd) {
        reached.push_back(index);
      } else if (const auto goal = std::ranges::find(goals, index, &Goal::matched);
                 goal != goals.end()) {
        reached.push_back(goal->matchedAtEnd);
      }
    }
    // Once an expression has matched, other ways to match it would only multiply the states.
    for (const Goal &goal : goals)
      if (std::ranges::count(reached, goal.matched) != 0)
        std::erase_if(reached, [&](size_t node) {
          return node != goal.matched && node >= goal.matchedAtEnd && node < goal.end;
        });
    std::ranges::sort(reached);
    return reached;
  }

  bool hasFailed(const Nodes &state) const {
    return std::ranges::any_of(goals, [&](const Goal &goal) {
      return goal.isNegated && std::ranges::binary_search(state, goal.matched);
    });
  }

  const Characters anything = Characters::all();
  const Characters nothing;
  size_t &steps;
  std::vector<Node> nodes;
  std::vector<Goal> goals;
  Nodes starts;
  /// For each node, before and after a `$`: the latest round of `closure` that saw it.
  std::vector<size_t> visited;
  size_t round = 0;
};

void removeDeadEnds(std::vector<Automaton::State> &states) {
  std::vector<std::vector<size_t>> sources(states.size());
  std::vector<size_t> pending;
  for (size_t state = 0; state < states.size(); ++state) {
    for (const Automaton::Edge &edge : states[state].edges)
      sources[edge.target].push_back(state);
    if (states[state].accepts)
      pending.push_back(state);
  }
  std::vector<bool> canEnd(states.size());
  while (!pending.empty()) {
    const size_t state = pending.back();
    pending.pop_back();
    if (!canEnd[state])
      pending.insert(pending.end(), sources[state].begin(), sources[state].end());
    canEnd[state] = true;
  }
  for (Automaton::State &state : states)
    std::erase_if(state.edges, [&](const Automaton::Edge &edge) { return !canEnd[edge.target]; });
}

} // namespace

Automaton::Automaton(const std::vector<Condition> &conditions, size_t &steps) {
  Nondeterministic source(conditions, steps);
  std::map<Nodes, size_t> numbers = {{source.first(), 0}};
  std::vector<const Nodes *> sets = {&numbers.begin()->first};
  while (states.size() < sets.size()) {
    if (sets.size() > limits::MaxPatternStates)
      fail("it needs more than ", limits::MaxPatternStates, " states");
    const Nodes &set = *sets[states.size()];
    State &state = states.emplace_back(State{.accepts = source.accepts(set)});
    for (const auto &[next, spans] : source.successors(set)) {
      const auto [entry, isNew] = numbers.try_emplace(next, sets.size());
      if (isNew)
        sets.push_back(&entry->first);
      if (Characters on(spans); !on.spans().empty())
        state.edges.push_back({std::move(on), entry->second});
    }
  }
  removeDeadEnds(states);
}

std::optional<size_t> Automaton::after(size_t state, char32_t code) const {
  for (const Edge &edge : states[state].edges)
    if (edge.on.has(code))
      return edge.target;
  return std::nullopt;
}

} // namespace ingot::grammar
