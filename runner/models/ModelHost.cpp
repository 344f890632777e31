#include "runner/models/ModelHost.h"

#include "runtime/support/Text.h"

#include <algorithm>

namespace ingot::serve {
namespace {

using namespace runner;

/// How often a request that waits for its model looks whether its client is still there.
constexpr std::chrono::milliseconds Patience(100);

void addEvents(Dispatcher::Statistics &sum, const Dispatcher::Statistics &more) {
  sum.steps += more.steps;
  sum.engine.preemptions += more.engine.preemptions;
  sum.engine.image_views += more.engine.image_views;
}

[[noreturn]] void refuseModel(const Catalog::Entry &entry, std::string_view reason) {
  throw Refusal(500, concat("the model ", quote(entry.source.name), " cannot be served: ", reason),
                "", "model_unusable");
}

std::unique_ptr<RunningModel> loadOrRefuse(const Catalog::Entry &entry, const HostOptions &options,
                                           IngotThreadPool &threads) try {
  auto model = std::make_unique<RunningModel>(entry, options, &threads, nullptr);
  noteUnlessFull(concat("loaded ", entry.source.name, ", for requests of up to ",
                        model->served.maxTokens, " tokens"));
  return model;
} catch (const OutOfMemory &) {
  throw;
} catch (const Error &error) {
  if (entry.source.onDamage)
    entry.source.onDamage();
  refuseModel(entry, error.what());
}

} // namespace

ModelHost::ModelHost(const Catalog &catalog, const std::function<void()> &onFailure)
    : catalog(catalog) {
  slots.reserve(catalog.entries().size());
  for (const Catalog::Entry &entry : catalog.entries())
    slots.push_back({entry, entry.listing});
  if (!catalog.hasOne()) {
    threads =
        create(ingot_thread_pool_destroy, ingot_thread_pool_create, catalog.options.common.threads);
    return;
  }
  slots[0].model =
      std::make_unique<RunningModel>(slots[0].entry, catalog.options, nullptr, onFailure);
  slots[0].listing.maxTokens = slots[0].model->served.maxTokens;
  ++past.loads;
}

ModelHost::Lease::Lease(ModelHost &host, size_t index, const std::function<bool()> &isAbandoned)
    : host(host), slot(host.slots[index]) {
  if (!slot.entry.failure.empty())
    refuseModel(slot.entry, slot.entry.failure);
  // A model outlasts the request that loads it.
  const Meter paused(nullptr);
  Lock lock(host.mutex);
  const auto waiter = host.waiters.insert(host.waiters.end(), {&slot});
  const auto leave = [&] {
    host.waiters.erase(waiter);
    host.hasChanged.notify_all();
  };
  try {
    while (!waiter->hasLease) {
      if (host.serve(waiter, lock))
        continue;
      host.hasChanged.wait_for(lock, Patience);
      if (!waiter->hasLease && isAbandoned())
        throw ClientGone();
    }
  } catch (...) {
    leave();
    throw;
  }
  leave();
  model = slot.model.get();
}

ModelHost::Lease::~Lease() {
  const std::scoped_lock lock(host.mutex);
  if (--slot.leases == 0)
    host.hasChanged.notify_all();
}

bool ModelHost::serve(std::list<Waiter>::iterator waiter, Lock &lock) {
  Slot &slot = *waiter->slot;
  const auto needsRoom = [](const Waiter &each) { return !each.slot->takesRoom(); };
  const auto first = std::find_if(waiters.begin(), waiter, needsRoom);
  if (slot.isLoading)
    return false;
  if (!slot.model) {
    const std::vector<Slot *> victims = victimsFor(slot);
    const bool mayLoad =
        victims.empty() || (first == waiter && std::ranges::all_of(victims, &Slot::isIdle));
    if (mayLoad)
      load(slot, victims, lock);
    return mayLoad;
  }
  if (first != waiter && std::ranges::count(victimsFor(*first->slot), &slot) != 0)
    return false;
  if (catalog.hasOne() || slot.model->isSound())
    grant(*waiter);
  else if (slot.isIdle())
    load(slot, std::array{&slot}, lock);
  return waiter->hasLease;
}

void ModelHost::grant(Waiter &waiter) {
  waiter.hasLease = true;
  ++waiter.slot->leases;
  waiter.slot->lastUse = ++uses;
}

std::vector<ModelHost::Slot *> ModelHost::victimsFor(const Slot &wanted) {
  std::vector<Slot *> present;
  uint64_t kept = wanted.entry.bytes();
  for (Slot &slot : slots)
    if (slot.takesRoom() && slot.entry.memory.is_on_gpu == wanted.entry.memory.is_on_gpu)
      present.push_back(&slot);
  // Each stays if it fits, from the one that is most worth keeping on.
  std::ranges::sort(present, std::greater(),
                    [](const Slot *slot) { return std::pair(!slot->isIdle(), slot->lastUse); });
  std::vector<Slot *> leaving;
  for (Slot *slot : present) {
    if (kept + slot->entry.bytes() <= catalog.budgetFor(wanted.entry))
      kept += slot->entry.bytes();
    else
      leaving.push_back(slot);
  }
  return leaving;
}

void ModelHost::load(Slot &slot, std::span<Slot *const> victims, Lock &lock) {
  std::vector<std::unique_ptr<RunningModel>> leaving;
  leaving.reserve(victims.size());
  for (Slot *victim : victims) {
    addEvents(past.engines, victim->model->dispatcher.statistics());
    leaving.push_back(std::move(victim->model));
  }
  slot.isLoading = true;
  lock.unlock();
  std::unique_ptr<RunningModel> loaded;
  std::exception_ptr failure;
  try {
    for (std::unique_ptr<RunningModel> &model : leaving)
      noteUnlessFull("unloaded " + std::exchange(model, nullptr)->served.name);
    loaded = loadOrRefuse(slot.entry, catalog.options, *threads);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  slot.isLoading = false;
  if (failure)
    std::rethrow_exception(failure);
  slot.model = std::move(loaded);
  slot.listing.maxTokens = slot.model->served.maxTokens;
  ++past.loads;
  for (Waiter &waiter : waiters)
    if (waiter.slot == &slot)
      grant(waiter);
}

std::vector<Listing> ModelHost::listings() const {
  const std::scoped_lock lock(mutex);
  std::vector<Listing> all;
  for (const Slot &slot : slots)
    all.emplace_back(slot.listing).isLoaded = slot.model != nullptr;
  return all;
}

ModelHost::Statistics ModelHost::statistics() const {
  const std::scoped_lock lock(mutex);
  Statistics sum = past;
  for (const Slot &slot : slots) {
    if (!slot.model)
      continue;
    const Dispatcher::Statistics own = slot.model->dispatcher.statistics();
    ++sum.loadedModels;
    addEvents(sum.engines, own);
    sum.engines.unfinishedChoices += own.unfinishedChoices;
    for (const auto field :
         {&IngotEngineInfo::kv_blocks, &IngotEngineInfo::free_kv_blocks,
          &IngotEngineInfo::reusable_kv_blocks, &IngotEngineInfo::unfinished_requests,
          &IngotEngineInfo::waiting_requests})
      sum.engines.engine.*field += own.engine.*field;
  }
  sum.engines.unfinishedChoices += waiters.size();
  return sum;
}

void ModelHost::checkEngine() const {
  if (catalog.hasOne())
    slots[0].model->dispatcher.checkEngine();
}

} // namespace ingot::serve
