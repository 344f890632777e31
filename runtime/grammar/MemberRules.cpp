#include "runtime/grammar/MemberRules.h"

#include "runtime/support/Limits.h"

#include <algorithm>
#include <bit>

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

size_t spanAt(size_t index) {
  if (index % 256 == 0)
    return 256;
  return index % 16 == 0 ? 16 : 1;
}

void allowMember(Rule rule, const Member &member, const Sequence &after, Rules &rules) {
  for (const Sequence &key : member.keys)
    rules.allow(rule, joined({key, {member.value}, after}));
}

} // namespace

Rule addInOrder(const Members &members, Rules &rules) {
  const Count count = members.count;
  // Past `counted`, it does not matter how many members have been written.
  const bool isCapped = count.most && *count.most < std::ssize(members.all);
  const int64_t counted = isCapped ? *count.most + 1 : count.least;
  // more[i][n] is one or more of the members from the i-th on, once n have been written;
  // after[i][n] is what follows the i-th, once it has made them n.
  const size_t size = members.all.size();
  std::vector<std::vector<Rule>> more(size + 1);
  std::vector<std::vector<Rule>> after(size);
  more[size].assign(counted + 1, rules.add());
  size_t nextRequired = size;
  for (size_t i = size; i-- > 0;) {
    for (int64_t written = 0; written <= counted; ++written)
      after[i].push_back(addFollowing(members, more[i + 1][written],
                                      nextRequired == size && count.has(written), rules));
    nextRequired = members.all[i].isRequired ? i : nextRequired;
    // Any of a long run of optional members may come next. As in a skip list, some rules hold the
    // next 16 or 256 themselves, so that a few dozen rules cover them all.
    const size_t end = std::min(i + spanAt(i), size);
    for (int64_t written = 0; written <= counted; ++written) {
      const Rule rule = more[i].emplace_back(rules.add());
      for (size_t next = i; next < end && next <= nextRequired; ++next)
        allowMember(rule, members.all[next], {after[next][std::min(written + 1, counted)]}, rules);
      if (end <= nextRequired)
        rules.allow(rule, {more[end][written]});
    }
  }
  return more[0][0];
}

Rule addWithOptionalAnywhere(const Members &members, Rules &rules) {
  const size_t requiredCount = std::ranges::count_if(members.all, &Member::isRequired);
  const size_t optionalCount = members.all.size() - requiredCount;
  const size_t room = rules.size() < limits::MaxGrammarSize / 8 ? MostStates : 0;
  const bool tracksEach = optionalCount < 16 && (requiredCount + 1) << optionalCount <= room;
  // Otherwise an optional member may be repeated, and then cannot be counted.
  const bool isCounted = members.count.least > std::max<int64_t>(requiredCount, 1) ||
                         !members.count.has(std::ssize(members.all));
  if (optionalCount == 0 || (!tracksEach && isCounted))
    return addInOrder(members, rules);
  const Rule anyOptional = rules.add();
  std::vector<Rule> required;
  std::vector<Rule> optional;
  for (const Member &member : members.all) {
    const bool hasOwnRule = member.isRequired || tracksEach;
    const Rule rule = hasOwnRule
                          ? (member.isRequired ? required : optional).emplace_back(rules.add())
                          : anyOptional;
    allowMember(rule, member, {}, rules);
  }

  // A state is how many of the required members have been written, and which of the others.
  const size_t subsets = size_t{1} << optional.size();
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
    for (size_t i = 0; i < optional.size(); ++i)
      if (const size_t bit = size_t{1} << i; (state & bit) == 0)
        rules.allow(more[state], {optional[i], following[state | bit]});
  }
  return more[0];
}

} // namespace ingot::grammar
