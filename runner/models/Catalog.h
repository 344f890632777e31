// The models that a server has: their names, what they are for, and the memory that each gets. It
// is settled at start-up. ModelHost.h loads them.
#pragma once

#include "runner/Api.h"

#include <array>

namespace ingot::serve {

enum class Purpose { Generate, Embed, Score };

struct ModelSource {
  std::string name;
  /// Further names that requests may use, in any letter case.
  std::vector<std::string> aliases;
  /// Otherwise a model that is alone answers chats under any name.
  bool insistsOnName = false;
  std::function<std::shared_ptr<const IngotModel>()> open;
  /// If it is set, it is called, and must not throw, when the file may be damaged.
  std::function<void()> onDamage;
};

/// The flags that concern every model's engine.
struct HostOptions {
  static constexpr float DefaultUtilization = 0.8F;

  runner::FrontendOptions common;
  std::optional<uint64_t> prefixMemory;
  std::optional<float> utilization;
  uint32_t batchSize = 128;
  uint32_t maxRequests = 256;
};

/// What clients are told of a model.
struct Listing {
  std::string name;
  /// Nothing if its file cannot be used.
  std::optional<Purpose> purpose;
  /// Of a request. 0 if that is not known until it is loaded.
  uint32_t maxTokens = 0;
  bool isLoaded = false;
  bool takesImages = false;
};

class Catalog {
public:
  struct Entry {
    ModelSource source;
    Listing listing;
    /// Why its file cannot be used; empty if it can.
    std::string failure;
    uint64_t identity = 0;
    bool hasEmbeddings = false;
    // The rest is set only if there are several.
    IngotMemoryInfo memory{};
    uint64_t cacheBytes = 0;

    uint64_t bytes() const { return memory.model_bytes + cacheBytes; }
  };

  /// Opens each model, and closes it again unless it is alone. Fails if none can be used.
  Catalog(std::vector<ModelSource> sources, HostOptions given);

  std::span<const Entry> entries() const { return all; }
  bool hasOne() const { return all.size() == 1; }
  /// Whether any model does. Requests may then be larger.
  bool takesImages() const;
  /// The index of the model of that name or, if it is empty, of the only one for that purpose.
  /// Throws Refusal.
  size_t find(std::string_view name, Purpose purpose) const;
  /// What the loaded models on this one's device may take together.
  uint64_t budgetFor(const Entry &entry) const { return budgets[entry.memory.is_on_gpu != 0]; }

  const HostOptions options;

private:
  void survey(Entry &entry, bool isAlone) const;
  void planMemory(bool isOnGpu);
  void checkOnlyName(std::string_view name, Purpose purpose) const;
  std::string names() const;

  std::vector<Entry> all;
  /// The host's, and the GPU's.
  std::array<uint64_t, 2> budgets{};
};

} // namespace ingot::serve
