// How the ranks of a split model keep in step. Rank 0 has the engine, and so the only sampler,
// input and output. It sends each batch to the others, which follow its orders and report to it.
#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/device/RunnableModel.h"
#include "runtime/group/Group.h"

#include <atomic>

namespace ingot {

/// Rank 0. Its end dismisses the others.
class Leader : public std::enable_shared_from_this<Leader> {
public:
  explicit Leader(const IngotGroup &given);
  Leader(const Leader &) = delete;
  Leader &operator=(const Leader &) = delete;
  ~Leader();

  /// Call it first, and once. Fails unless every rank has loaded its own shard of one export.
  const RunnableModel &open(const std::filesystem::path &path, std::string_view variant);
  /// Fails while an earlier one lives.
  std::unique_ptr<Backend> makeBackend(unsigned threads);

private:
  class LeadingBackend;

  Group group;
  std::shared_ptr<const RunnableModel> model;
  std::atomic<bool> hasBackend = false;
};

/// All that another rank does, until it is dismissed. Its refusals go to rank 0; it fails only if
/// it cannot keep in step.
void follow(const IngotGroup &given, const std::filesystem::path &path, std::string_view variant,
            unsigned threads);

} // namespace ingot
