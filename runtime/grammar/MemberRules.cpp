#include "runtime/grammar/MemberRules.h"

#include "runtime/support/Limits.h"

#include <algorithm>
#include <bit>
#include <ranges>

namespace ingot::grammar {
namespace {

/// To allow each optional member only once takes a state for each subset of them. An object gets so
/// many states, while the grammar has room.
constexpr size_t MostStates = 256;

/// What may follow a member: more of them, or perhaps the end.
Rule addFollowing(const Members &members, Rule more, bool mayEnd, Rules &rules) {
  Sequence continued = members.separator;
  continued.emplace_back(more);
  const Rule rule = rules.add(std::move(continued));
  if (mayEnd)
    rules.allow(rule, members.end);
  return rule;
}

} // namespace

Rule addInOrder(const Members &members, Rules &rules) {
  const Count count = members.count;
  // Past `counted`, it does not matter how many members have been written.
  const bool isCapped = count.most && *count.most < std::ssize(members.all);
  const int64_t counted = isCapped ? *count.most + 1 : count.least;
  // more[n] is one or more of the members from here on, once n have been written.
  std::vector<Rule> more(counted + 1, rules.add());
  bool isRestOptional = true;
  for (const Member &member : std::views::reverse(members.all)) {
    for (int64_t written = 0; written <= counted; ++written) {
      const int64_t next = std::min(written + 1, counted);
      const bool mayEnd = isRestOptional && count.has(next);
      const Rule rule = rules.add({member.rule, addFollowing(members, more[next], mayEnd, rules)});
      if (!member.isRequired)
        rules.allow(rule, {more[written]});
      more[written] = rule;
    }
    isRestOptional = isRestOptional && !member.isRequired;
  }
  return more[0];
}

Rule addWithOptionalAnywhere(const Members &members, Rules &rules) {
  std::vector<Rule> required;
  std::vector<Rule> optional;
  for (const Member &member : members.all)
    (member.isRequired ? required : optional).push_back(member.rule);
  const size_t room = rules.size() < limits::MaxGrammarSize / 8 ? MostStates : 0;
  const bool tracksEach = optional.size() < 16 && (required.size() + 1) << optional.size() <= room;
  // Otherwise an optional member may be repeated, and then cannot be counted.
  const bool isCounted = members.count.least > std::max<int64_t>(std::ssize(required), 1) ||
                         !members.count.has(std::ssize(members.all));
  if (optional.empty() || (!tracksEach && isCounted))
    return addInOrder(members, rules);
  const Rule anyOptional = rules.add();
  for (size_t i = 0; !tracksEach && i < optional.size(); ++i)
    rules.allow(anyOptional, {optional[i]});

  // A state is how many of the required members have been written, and which of the others.
  const size_t subsets = tracksEach ? size_t{1} << optional.size() : 1;
  std::vector<Rule> more;
  std::vector<Rule> following;
  for (size_t state = 0; state < (required.size() + 1) * subsets; ++state) {
    const size_t done = state / subsets;
    const auto written = static_cast<int64_t>(done) + std::popcount(state % subsets);
    const bool mayEnd = done == required.size() && (!tracksEach || members.count.has(written));
    more.push_back(rules.add());
    following.push_back(addFollowing(members, more.back(), mayEnd, rules));
  }
  for (size_t state = 0; state < more.size(); ++state) {
    if (state / subsets < required.size())
      rules.allow(more[state], {required[state / subsets], following[state + subsets]});
    rules.allow(more[state], {anyOptional, following[state]});
    for (size_t i = 0; tracksEach && i < optional.size(); ++i)
      if (const size_t bit = size_t{1} << i; (state & bit) == 0)
        rules.allow(more[state], {optional[i], following[state | bit]});
  }
  return more[0];
}

} // namespace ingot::grammar
