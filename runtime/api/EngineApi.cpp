#include "runtime/api/EngineHandle.h"
#include "runtime/backend/Profile.h"
#include "runtime/cache/MemoryBudget.h"
#include "runtime/cpu/CpuBackend.h"
#include "runtime/cuda/Driver.h"
#include "runtime/device/RunnableModel.h"
#include "runtime/engine/drafters/Drafters.h"
#include "runtime/host/HostMemory.h"
#include "runtime/host/ThreadCount.h"
#include "runtime/support/Failures.h"

using namespace ingot;
using namespace ingot::api;

struct IngotThreadPool {
  std::shared_ptr<StageWalker> walker;
};

namespace {

IngotProfileRow profileRow(const Profile &profile, size_t index) {
  const size_t kinds = profile.prefill().size();
  if (index >= 2 * kinds)
    return {};
  const bool isPrefill = index < kinds;
  const Profile::Row &row = isPrefill ? profile.prefill()[index] : profile.decode()[index - kinds];
  return {.phase = isPrefill ? "prefill" : "decode",
          .stage = row.kind.c_str(),
          .calls = row.calls,
          .seconds = row.seconds,
          .bytes = row.bytes,
          .macs = row.macs};
}

PromptFile promptFileOf(IngotEngine *engine, const char *path) {
  IngotEngine &target = required(engine, "engine");
  // The export and the variant together decide every bit of the cache.
  return target.engine.promptFile(&required(path, "path"),
                                  target.model->identity ^
                                      std::hash<std::string>()(target.model->variant));
}

std::unique_ptr<Backend> backendOf(const Model &model, const IngotEngineOptions &options) {
  if (!options.thread_pool || !model.exported || model.exported->isForGpu())
    return model.parts.makeBackend(options.threads);
  return std::make_unique<CpuBackend>(model.exported, model.exported->main(),
                                      options.thread_pool->walker);
}

/// `prompt` gives the ids, or a TextInput.
IngotStatus submit(IngotEngine *engine, const IngotRequestOptions *options, uint64_t *request,
                   auto prompt) {
  return guarded([&] {
    uint64_t &result = required(request, "request");
    IngotEngine &target = required(engine, "engine");
    result = refusingAs<InvalidArgument>([&] {
      const IngotRequestOptions given = readOptions(options);
      if (given.logit_bias_count != 0)
        required(given.logit_biases, "logit_biases");
      if (given.grammar && given.grammar->model != target.model)
        fail("the grammar was made for another model than the engine's");
      return target.engine.submit(prompt(), given,
                                  given.grammar ? given.grammar->compiled.get() : nullptr);
    });
  });
}

IngotMemoryInfo memoryOf(const Model &model) {
  if (!model.exported)
    failAs<Unsupported>("only the memory of an export that runs in one process is known");
  model.checkFile();
  const ModelFile &file = model.exported->file();
  const bool isOnGpu = model.exported->isForGpu();
  return {.is_on_gpu = isOnGpu,
          .device_bytes = isOnGpu ? cuda::Driver::get().memory().total : hostMemory(),
          .model_bytes = file.runningBytes() - model.exported->hostExpertBytes(),
          .context_bytes = contextBudget(file)};
}

} // namespace

IngotStatus ingot_model_memory(const IngotModel *model, IngotMemoryInfo *info) {
  return guarded([&] {
    writeResult(info, "info", [&] { return memoryOf(*required(model, "model").shared); });
  });
}

IngotStatus ingot_thread_pool_create(uint32_t threads, IngotThreadPool **pool) {
  return guarded([&] {
    IngotThreadPool *&result = required(pool, "pool");
    result = new IngotThreadPool{
        std::make_shared<StageWalker>(threads == 0 ? defaultThreadCount() : threads, 0)};
  });
}

void ingot_thread_pool_destroy(IngotThreadPool *pool) { delete pool; }

IngotStatus ingot_engine_create(const IngotModel *model, const IngotEngineOptions *options,
                                IngotEngine **engine) {
  return guarded([&] {
    const auto &shared = required(model, "model").shared;
    IngotEngine *&result = required(engine, "engine");
    IngotEngineOptions given = readOptions(options);
    if (given.reserved != 0)
      fail("an option is set that Ingot ", ingot_version(), " does not have");
    shared->checkFile();
    std::unique_ptr<Backend> backend = backendOf(*shared, given);
    if (given.memory_utilization != 0)
      given.kv_cache_bytes = cacheBudget(backend->shape(), backend->memoryUse(),
                                         given.memory_utilization, given.kv_cache_bytes);
    else if (given.kv_cache_bytes == 0)
      given.kv_cache_bytes = usualBudget(backend->shape(), backend->roomForCache());
    const Profile *profile = given.profile ? &backend->startProfile() : nullptr;
    Drafters drafters = makeDrafters(*backend, given);
    result = new IngotEngine{
        shared, profile,
        Engine(std::move(backend), shared->parts.stopIds, given, std::move(drafters))};
  });
}

void ingot_engine_destroy(IngotEngine *engine) { delete engine; }

IngotStatus ingot_engine_info(const IngotEngine *engine, IngotEngineInfo *info) {
  return guarded(
      [&] { writeResult(info, "info", [&] { return required(engine, "engine").engine.info(); }); });
}

IngotStatus ingot_engine_submit(IngotEngine *engine, const int32_t *prompt, size_t prompt_count,
                                const IngotRequestOptions *options, uint64_t *request) {
  return submit(engine, options, request, [&] { return arrayOf(prompt, prompt_count, "prompt"); });
}

IngotStatus ingot_engine_submit_input(IngotEngine *engine, const IngotTokens *input,
                                      const IngotRequestOptions *options, uint64_t *request) {
  return submit(engine, options, request,
                [&]() -> const TextInput & { return required(input, "input"); });
}

IngotStatus ingot_engine_cancel(IngotEngine *engine, uint64_t request) {
  return guarded([&] { required(engine, "engine").engine.cancel(request); });
}

IngotStatus ingot_engine_step(IngotEngine *engine) {
  return guarded([&] { required(engine, "engine").engine.step(); });
}

IngotStatus ingot_engine_next_event(IngotEngine *engine, IngotEvent *event) {
  return guarded([&] {
    writeResult(event, "event", [&] { return required(engine, "engine").engine.nextEvent(); });
  });
}

IngotStatus ingot_engine_save_prompt(IngotEngine *engine, const int32_t *prompt,
                                     size_t prompt_count, const char *path) {
  return guarded([&] { promptFileOf(engine, path).save(arrayOf(prompt, prompt_count, "prompt")); });
}

IngotStatus ingot_engine_load_prompt(IngotEngine *engine, const char *path, size_t *token_count) {
  return guarded([&] {
    size_t &result = required(token_count, "token_count");
    result = promptFileOf(engine, path).load();
  });
}

IngotStatus ingot_engine_profile(const IngotEngine *engine, size_t index, IngotProfileRow *row) {
  return guarded([&] {
    const Profile *profile = required(engine, "engine").profile;
    if (!profile)
      fail("the engine was created without the option `profile`");
    writeResult(row, "row", [&] { return profileRow(*profile, index); });
  });
}
