#include "runtime/device/Ranks.h"

#include "runtime/cpu/CpuBackend.h"
#include "runtime/device/RunnableModel.h"
#include "runtime/support/Error.h"
#include "runtime/support/MemoryLimits.h"
#include "runtime/support/ShardPath.h"

#include <algorithm>

namespace ingot {
namespace {

/// The first word of a message from rank 0. Start has the number of blocks, and Step a batch.
enum Order : int32_t { Start, Step, Stop };
using Message = std::vector<int32_t>;

constexpr std::array Lists = {&Batch::tokens, &Batch::positions, &Batch::sequences, &Batch::wanted,
                              &Batch::blockTables};

Message encode(const Batch &batch) {
  Message message{Step, static_cast<int32_t>(batch.blockTableStride),
                  static_cast<int32_t>(batch.pools)};
  for (const auto list : Lists) {
    message.push_back(static_cast<int32_t>((batch.*list).size()));
    message.insert(message.end(), (batch.*list).begin(), (batch.*list).end());
  }
  return message;
}

Batch decode(const Message &message) {
  Batch batch{.blockTableStride = static_cast<uint32_t>(message[1]),
              .pools = static_cast<uint32_t>(message[2])};
  auto next = message.begin() + 3;
  for (const auto list : Lists) {
    (batch.*list).assign(next + 1, next + 1 + *next);
    next += 1 + *next;
  }
  return batch;
}

/// The message of the failure of `work`; empty if it succeeds.
template <typename Work>
std::string attempt(Work work) {
  try {
    work();
    return "";
  } catch (const std::bad_alloc &) {
    return outOfMemoryMessage();
  } catch (const std::exception &error) {
    return error.what();
  }
}

void failOnFirst(const std::vector<std::string> &failures) {
  for (size_t rank = 0; rank < failures.size(); ++rank)
    if (!failures[rank].empty())
      fail(rank == 0 ? "" : concat("rank ", rank, ": "), failures[rank]);
}

/// Every rank loads its shard and tells rank 0 how that went, so only rank 0 fails.
std::shared_ptr<const RunnableModel> loadShard(Group &group, const std::filesystem::path &path,
                                               std::string_view variant) {
  std::shared_ptr<const RunnableModel> model;
  const auto failures = group.collect(attempt([&] {
    model = std::make_shared<RunnableModel>(shardPath(path, group.rank()), variant, group.ranks());
    if (const uint32_t rank = model->manifest().rank; rank != group.rank())
      fail(model->file().name(), " is the shard of rank ", rank, ", not of rank ", group.rank(),
           "; keep the names that export gave the files, and name the one of rank 0");
  }));
  const auto versions = group.collect(ingot_version());
  const auto exports = group.collect(model ? concat(model->manifest().group_identity) : "");
  if (group.rank() != 0)
    return model;

  failOnFirst(failures);
  for (uint32_t rank = 1; rank < group.ranks(); ++rank) {
    if (versions[rank] != versions[0])
      fail("rank ", rank, " runs Ingot ", versions[rank], ", but rank 0 runs ", versions[0]);
    if (exports[rank] != exports[0])
      fail(path.string(), " and ", shardPath(path, rank).string(),
           " come from different exports; give every rank its file from the same one");
  }
  return model;
}

} // namespace

class Leader::LeadingBackend final : public CpuBackend {
public:
  LeadingBackend(std::shared_ptr<Leader> owner, unsigned threads)
      : CpuBackend(owner->model, owner->group.threads(threads), &owner->group),
        leader(std::move(owner)) {
    if (leader->hasBackend.exchange(true))
      fail("a model that is split over ranks can have only one engine at a time");
  }
  ~LeadingBackend() override { leader->hasBackend = false; }

  void reserveCache(uint32_t blocks) override {
    CpuBackend::reserveCache(blocks);
    Message message{Start, static_cast<int32_t>(blocks)};
    leader->group.broadcast(message);
    failOnFirst(leader->group.collect(""));
  }

  void run(const Batch &batch) override {
    // A bad batch must fail before the others start on it.
    verify(batch);
    Message message = encode(batch);
    leader->group.broadcast(message);
    CpuBackend::run(batch);
  }

private:
  std::shared_ptr<Leader> leader;
};

Leader::Leader(const IngotGroup &given) : group(given) {
  if (group.rank() != 0)
    fail("rank ", group.rank(), " must call ingot_group_follow; only rank 0 opens the model");
}

Leader::~Leader() {
  // If this fails, the program's own `exchange` has failed, so it knows.
  attempt([&] {
    Message message{Stop};
    group.broadcast(message);
  });
}

const RunnableModel &Leader::open(const std::filesystem::path &path, std::string_view variant) {
  model = loadShard(group, path, variant);
  return *model;
}

std::unique_ptr<Backend> Leader::makeBackend(unsigned threads) {
  return std::make_unique<LeadingBackend>(shared_from_this(), threads);
}

void follow(const IngotGroup &given, const std::filesystem::path &path, std::string_view variant,
            unsigned threads) {
  Group group(given);
  if (group.rank() == 0)
    fail("rank 0 must call ingot_group_open; only the other ranks follow");
  const std::shared_ptr<const LoadedModel> model = loadShard(group, path, variant);
  std::optional<CpuBackend> backend;
  Message message;
  for (group.broadcast(message); message[0] != Stop; group.broadcast(message)) {
    if (message[0] == Step)
      backend->run(decode(message));
    else
      group.collect(attempt([&] {
        backend.emplace(model, group.threads(threads), &group).reserveCache(message[1]);
      }));
  }
}

} // namespace ingot
