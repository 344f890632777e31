// The scheduler's part that starts and preempts requests.
#include "runtime/engine/Scheduler.h"

namespace ingot {
namespace {

/// Bounds the work of a step when many wait for pages.
constexpr size_t MostPassedOver = 16;

} // namespace

/// Gives each running request the pages for its next row. They come from the group that holds most
/// among those that run several requests, or else from the group that started last. So the first
/// request of the first group always gets its pages, since a request on its own fits the cache.
void Scheduler::makeRoom() {
  const auto hasRoom = [&](Group *group) {
    return std::ranges::all_of(group->running,
                               [&](Request &request) { return cache.reserve(request.sequence); });
  };
  while (!std::ranges::all_of(active, hasRoom)) {
    Group *largest = largestOfSeveral();
    preemptYoungest(largest ? *largest : *active.back());
  }
}

/// For so many rows at once, of which a window must hold all. Only requests that started later give
/// way, so that the first always gets on.
bool Scheduler::makeRoomFor(Request &request, size_t rows) {
  Sequence &sequence = request.sequence;
  const auto latestStart = [](const Group *group) { return group->running.back().startNumber; };
  while (cache.grow(sequence, sequence.cached, sequence.cached + rows) < sequence.cached + rows) {
    Group *youngest = std::ranges::max(active, {}, latestStart);
    if (latestStart(youngest) <= request.startNumber) {
      cache.settle(sequence);
      return false;
    }
    preemptYoungest(*youngest);
  }
  return true;
}

/// A request of each group that runs none comes before a further one of any other.
void Scheduler::admit() {
  if (waitingCount() == 0 || !admitNewcomers())
    return;
  const auto priority = [&](const Group *group) {
    const bool wantsMore = !group->waiting.empty() && group->pendingRows() < batchRows &&
                           !awaitsPrefix(group->waiting.front());
    return wantsMore ? group->running.size() : SIZE_MAX;
  };
  while (!active.empty()) {
    Group *next = std::ranges::min(active, {}, priority);
    if (priority(next) == SIZE_MAX || !tryToStart(*next))
      return;
  }
}

/// In order, though others may pass one that lacks pages, until they are all that keeps it out.
/// Returns whether none lacked any.
bool Scheduler::admitNewcomers() {
  size_t passedOver = 0;
  bool allHadPages = true;
  for (Group &group : groups) {
    if (active.size() == batchRows || passedOver == MostPassedOver)
      break;
    if (!group.running.empty())
      continue;
    const Request &request = group.waiting.front();
    if (awaitsPrefix(request) || tryToStart(group))
      continue;
    ++passedOver;
    allHadPages = false;
    size_t heldByYounger = 0;
    for (const Group *other : active)
      heldByYounger += other->running.front().id > request.id ? other->heldPages() : 0;
    if (lackingPages(request) <= heldByYounger)
      break;
  }
  return allHadPages;
}

/// Takes pages and states from the largest group, for as long as that has more requests and more
/// pages than this one would.
bool Scheduler::tryToStart(Group &group) {
  const Request &request = group.waiting.front();
  for (size_t lacking = 0; (lacking = lackingPages(request)) != 0 || !cache.hasSpareStates();) {
    Group *largest = largestOfSeveral();
    if (!largest || largest->running.size() <= group.running.size() + 1)
      return false;
    const size_t spared = largest->heldPages() - largest->running.front().sequence.heldPages();
    const size_t own =
        group.heldPages() + cache.pagesToOpen(request.sequence, request.firstLogits());
    if (spared < lacking || (lacking != 0 && largest->heldPages() <= own))
      return false;
    preemptYoungest(*largest);
  }
  start(group);
  return true;
}

/// Each running request that will grow is left a block, or the new one would be preempted at once.
size_t Scheduler::lackingPages(const Request &request) {
  size_t needed = cache.pagesToOpen(request.sequence, request.firstLogits());
  for (const Group *group : active)
    for (const Request &other : group->running)
      needed += std::min(cache.growthOf(other.sequence, other.finalLength - 1), cache.poolCount());
  return needed - std::min<size_t>(needed, cache.freePages());
}

/// Waiting for another request to feed what both begin with is no slower than feeding it again.
bool Scheduler::awaitsPrefix(const Request &request) const {
  return std::ranges::any_of(active, [&](const Group *group) {
    return std::ranges::any_of(group->running, [&](const Request &other) {
      return cache.isAboutToShare(other.sequence, request.sequence, request.firstLogits());
    });
  });
}

void Scheduler::start(Group &group) {
  Request &request = group.waiting.front();
  active.reserve(batchRows);
  cache.open(request.sequence, request.firstLogits());
  request.startNumber = starts++;
  if (!request.wasPreempted)
    request.ending.reused_tokens = request.sequence.cached;
  if (group.running.empty())
    active.push_back(&group);
  group.running.splice(group.running.end(), group.waiting, group.waiting.begin());
  ++running;
}

/// Of the groups that run several requests, the one that holds the most pages; null if none does.
Scheduler::Group *Scheduler::largestOfSeveral() const {
  Group *largest = nullptr;
  for (Group *group : active)
    if (group->running.size() > 1 && (!largest || group->heldPages() >= largest->heldPages()))
      largest = group;
  return largest;
}

void Scheduler::preemptYoungest(Group &group) noexcept {
  Request &request = group.running.back();
  cache.close(request.sequence);
  request.speculation = {};
  request.wasPreempted = true;
  group.waiting.splice(group.waiting.begin(), group.running, std::prev(group.running.end()));
  if (group.running.empty())
    std::erase(active, &group);
  --running;
  ++preemptions;
}

} // namespace ingot
