// Decides which requests run, and which rows of a step each gets. docs/c-api.md has the rules.
#pragma once

#include "runtime/cache/KvCache.h"
#include "runtime/engine/Request.h"

#include <list>

namespace ingot {

class Scheduler {
public:
  /// With `takesWholeTexts`, a request gets all of its rows at once, even if they are more.
  Scheduler(KvCache &cache, size_t batchRows, bool takesWholeTexts)
      : cache(cache), batchRows(batchRows), takesWholeTexts(takesWholeTexts) {}

  /// With a `groupKey` of 0, the request is a group of its own.
  void add(Request request, uint64_t groupKey);
  /// Closes and forgets a request, if it is there.
  void remove(uint64_t id) noexcept;

  /// The requests of the next step, with their `rows` set, their pages reserved and no draft. If
  /// it runs out of memory, no request is lost, and it may be called again.
  /// A running request gets no rows unless `hasImages` says that it has those of its next ones.
  std::span<Request *const> plan(const std::function<bool(Request &)> &hasImages);
  /// A request that the latest plan found to need more pages at once than there are, or null.
  Request *stranded() const { return tooLarge; }

  /// The unfinished request with the most tokens. There must be one.
  Request &longest() noexcept;
  size_t unfinishedCount() const { return unfinished; }
  size_t waitingCount() const { return unfinished - running; }
  uint64_t preemptionCount() const { return preemptions; }

private:
  /// Requests that get one share of the rows and of the cache between them. Both lists are in order
  /// of arrival, and all that run arrived before all that wait.
  struct Group {
    uint64_t key = 0;
    std::list<Request> running;
    std::list<Request> waiting;
    /// Where the next step's rows start among those that run, if there are too few for all.
    size_t turn = 0;

    size_t pendingRows() const;
    size_t heldPages() const;
  };

  /// A group's claim on a step.
  struct Share {
    Group *group;
    size_t wanted;
    size_t rows;
  };

  // Admission.cpp: who has pages.
  void makeRoom();
  void admit();
  bool admitNewcomers();
  bool tryToStart(Group &group);
  size_t lackingPages(const Request &request);
  bool awaitsPrefix(const Request &request) const;
  void start(Group &group);
  Group *largestOfSeveral() const;
  void preemptYoungest(Group &group) noexcept;
  bool makeRoomFor(Request &request, size_t rows);

  // Scheduler.cpp: who has rows.
  size_t mostRows(const Request &request) const;
  void shareRows();
  void dealRows(Group &group, size_t rows);
  void packWholeTexts();
  bool planJointRows();

  KvCache &cache;
  size_t batchRows;
  bool takesWholeTexts;
  /// In order of arrival; a group that is left with only waiting requests goes to the end.
  std::list<Group> groups;
  /// Those with a running request, by when they started. There are at most `batchRows`.
  std::vector<Group *> active;
  size_t unfinished = 0;
  size_t running = 0;
  uint64_t preemptions = 0;
  uint64_t starts = 0;
  std::vector<Share> shares;
  std::vector<Request *> planned;
  Request *tooLarge = nullptr;
};

} // namespace ingot
