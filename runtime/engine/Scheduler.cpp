#include "runtime/engine/Scheduler.h"

namespace ingot {
namespace {

/// A row deep in a long prompt costs many times an early one, and all others wait for the step. So
/// in company, a request's rows read at most so many positions in all: 512 rows at position 2,048.
constexpr size_t SharedStepPositions = size_t{1} << 20;
/// With fewer rows than this, reading the weights would take most of a step.
constexpr size_t LeastChunk = 32;

} // namespace

size_t Scheduler::Group::pendingRows() const {
  size_t rows = 0;
  for (const Request &request : running)
    rows += request.sequence.pending();
  return rows;
}

size_t Scheduler::Group::heldPages() const {
  size_t pages = 0;
  for (const Request &request : running)
    pages += request.sequence.heldPages();
  return pages;
}

void Scheduler::add(Request request, uint64_t groupKey) {
  std::list<Request> added;
  added.push_back(std::move(request));
  auto group = groupKey == 0 ? groups.end() : std::ranges::find(groups, groupKey, &Group::key);
  if (group == groups.end())
    group = groups.insert(group, {.key = groupKey});
  group->waiting.splice(group->waiting.end(), added);
  ++unfinished;
}

void Scheduler::remove(uint64_t id) noexcept {
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    if (const auto found = std::ranges::find(group->running, id, &Request::id);
        found != group->running.end()) {
      cache.close(found->sequence);
      group->running.erase(found);
      --running;
      if (group->running.empty()) {
        std::erase(active, &*group);
        groups.splice(groups.end(), groups, group);
      }
    } else if (group->waiting.remove_if([&](const Request &r) { return r.id == id; }) == 0) {
      continue;
    }
    --unfinished;
    if (group->running.empty() && group->waiting.empty())
      groups.erase(group);
    return;
  }
}

Request &Scheduler::longest() noexcept {
  Request *found = nullptr;
  for (Group &group : groups)
    for (std::list<Request> *requests : {&group.running, &group.waiting})
      for (Request &request : *requests)
        if (!found || request.sequence.tokens.size() >= found->sequence.tokens.size())
          found = &request;
  return *found; // NOLINT(clang-analyzer-core.uninitialized.UndefReturn): there is one.
}

std::span<Request *const> Scheduler::plan(const std::function<bool(Request &)> &hasImages) {
  tooLarge = nullptr;
  makeRoom();
  admit();
  for (Group *group : active)
    for (Request &request : group->running)
      request.awaitsImage = !hasImages(request);
  if (takesWholeTexts)
    packWholeTexts();
  else if (!planJointRows())
    shareRows();
  return planned;
}

/// The tokens of an image that see each other get a step to themselves, which may have more rows
/// than others. Of several such requests, the one that started first goes first.
bool Scheduler::planJointRows() {
  Request *first = nullptr;
  for (Group *group : active)
    for (Request &request : group->running)
      if (!request.awaitsImage && request.images.jointRows(request.sequence.cached) != 0 &&
          (!first || request.startNumber < first->startNumber))
        first = &request;
  if (!first)
    return false;
  const size_t rows = first->images.jointRows(first->sequence.cached);
  if (!makeRoomFor(*first, rows)) {
    tooLarge = running == 1 ? first : nullptr;
    return false;
  }
  first->rows = rows;
  first->draft.clear();
  planned = {first};
  return true;
}

/// In the order in which they started, which admission keeps fair, as many as fit. The first always
/// does, so that none waits for ever.
void Scheduler::packWholeTexts() {
  planned.clear();
  for (Group *group : active)
    for (Request &request : group->running)
      planned.push_back(&request);
  std::ranges::sort(planned, {}, &Request::startNumber);
  size_t rows = 0;
  std::erase_if(planned, [&](Request *request) {
    request->rows = request->sequence.tokens.size();
    if (rows != 0 && rows + request->rows > batchRows)
      return true;
    rows += request->rows;
    return false;
  });
}

size_t Scheduler::mostRows(const Request &request) const {
  const Sequence &sequence = request.sequence;
  if (request.awaitsImage || request.images.jointRows(sequence.cached) != 0)
    return 0;
  const size_t rows = std::min(sequence.pending(), request.images.rowsBeforeJoint(sequence.cached));
  if (active.size() == 1 || rows <= LeastChunk)
    return rows;
  const size_t affordable = SharedStepPositions / cache.positionsRead(sequence.cached);
  return std::min(rows, std::max(affordable, LeastChunk));
}

/// Half of the rows are split evenly, so that no group stalls. The rest go to the groups with the
/// least left to feed, so that prompts which arrive together do not all end last.
void Scheduler::shareRows() {
  planned.clear();
  shares.clear();
  size_t spare = batchRows;
  for (Group *group : active) {
    size_t wanted = 0;
    for (const Request &request : group->running)
      wanted += mostRows(request);
    const size_t even = std::max<size_t>(batchRows / 2 / active.size(), 1);
    shares.push_back({group, wanted, std::min(wanted, even)});
    spare -= shares.back().rows;
  }
  while (spare != 0) {
    const auto leftToFeed = [](const Share &share) {
      return share.rows == share.wanted ? SIZE_MAX : share.group->pendingRows();
    };
    const auto next = std::ranges::min_element(shares, {}, leftToFeed);
    if (next == shares.end() || next->rows == next->wanted)
      break;
    const size_t more = std::min(spare, next->wanted - next->rows);
    next->rows += more;
    spare -= more;
  }
  for (const Share &share : shares)
    dealRows(*share.group, share.rows);
}

/// Each request gets a row, in turn if there are too few. The rest go to prompts, oldest first, as
/// far as there are pages: a window needs them for a whole chunk.
void Scheduler::dealRows(Group &group, size_t rows) {
  const auto canGoOn = [&](const Request &request) { return mostRows(request) != 0; };
  const size_t count = std::ranges::count_if(group.running, canGoOn);
  if (count == 0)
    return;
  const size_t served = std::min(rows, count);
  size_t spare = rows - served;
  size_t place = count - group.turn % count;
  group.turn = (group.turn + served) % count;
  for (Request &request : group.running) {
    if (!canGoOn(request) || place++ % count >= served)
      continue;
    Sequence &sequence = request.sequence;
    const size_t wanted = std::min(mostRows(request), spare + 1);
    request.rows =
        cache.grow(sequence, sequence.cached, sequence.cached + wanted) - sequence.cached;
    request.draft.clear();
    spare -= request.rows - 1;
    planned.push_back(&request);
  }
}

} // namespace ingot
