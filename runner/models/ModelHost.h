// Loads a server's models as requests need them, and unloads those that are in the way.
//
// A request holds a lease on its model from start to end, and a model with a lease stays. Requests
// for a model that does not fit wait in order. For the first of them the host picks the models that
// must go, the least recently used first, and gives no new leases on those. So it waits only for
// the requests that they have already, and all other models go on.
#pragma once

#include "runner/models/RunningModel.h"

namespace ingot::serve {

class ModelHost {
  struct Slot;

public:
  class Lease {
  public:
    /// Waits until the model is loaded. Throws Refusal if it cannot be, and ClientGone as soon as
    /// `isAbandoned`.
    Lease(ModelHost &host, size_t index, const std::function<bool()> &isAbandoned);
    Lease(const Lease &) = delete;
    Lease &operator=(const Lease &) = delete;
    ~Lease();

    RunningModel *operator->() const { return model; }

  private:
    ModelHost &host;
    Slot &slot;
    RunningModel *model;
  };

  /// Summed over the models. What counts events has those of unloaded models too.
  struct Statistics {
    Dispatcher::Statistics engines{};
    size_t loadedModels = 0;
    uint64_t loads = 0;
  };

  /// A model that is alone is loaded at once, and for good. `onFailure` is called if its engine
  /// breaks. One of several is loaded anew instead.
  ModelHost(const Catalog &catalog, const std::function<void()> &onFailure);

  std::vector<Listing> listings() const;
  Statistics statistics() const;
  /// Throws what broke the engine of a model that is alone.
  void checkEngine() const;

  const Catalog &catalog;

private:
  struct Slot {
    const Catalog::Entry &entry;
    Listing listing;
    std::unique_ptr<RunningModel> model;
    bool isLoading = false;
    size_t leases = 0;
    uint64_t lastUse = 0;

    bool takesRoom() const { return model || isLoading; }
    bool isIdle() const { return !isLoading && leases == 0; }
  };
  struct Waiter {
    Slot *slot;
    bool hasLease = false;
  };
  using Lock = std::unique_lock<std::mutex>;

  /// Does what can be done for this waiter now. False if that is nothing.
  bool serve(std::list<Waiter>::iterator waiter, Lock &lock);
  void grant(Waiter &waiter);
  /// The models that must go for this one to fit.
  std::vector<Slot *> victimsFor(const Slot &wanted);
  /// Unloads those, and loads this one, without the lock. All who wait for it get a lease.
  void load(Slot &slot, std::span<Slot *const> victims, Lock &lock);

  runner::Handle<IngotThreadPool> threads{nullptr, ingot_thread_pool_destroy};
  /// Guards what follows.
  mutable std::mutex mutex;
  std::condition_variable hasChanged;
  std::vector<Slot> slots;
  std::list<Waiter> waiters;
  uint64_t uses = 0;
  /// Of the engines that are gone.
  Statistics past;
};

} // namespace ingot::serve
