// Projects a step onto more cores than this machine has. It times each task on one thread, deals
// the tasks to the workers as the pool would, and charges each barrier. The limit of memory's
// bandwidth, NUMA and sampling are left out, so a real machine does worse.
#include "runtime/cpu/Placement.h"
#include "runtime/device/RunnableModel.h"
#include "runtime/host/LazyMemory.h"
#include "runtime/support/Error.h"

#include <CLI/CLI.hpp>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

namespace {

using namespace ingot;

constexpr double BarrierSeconds = 1e-6;

/// Each of the streams has `depth` positions in the cache, feeds `rows` more, and wants one's
/// logits.
struct Load {
  uint32_t streams = 1;
  uint32_t depth = 100;
  uint32_t rows = 1;
};

Batch batchOf(const Load &load, const ModelShape &shape) {
  Batch batch{.blockTableStride = shape.blocksFor(load.depth + load.rows),
              .pools = static_cast<uint32_t>(shape.pools.size())};
  batch.blockTables.resize(size_t{batch.pools} * load.streams * batch.blockTableStride);
  std::iota(batch.blockTables.begin(), batch.blockTables.end(), 0);
  std::minstd_rand random;
  for (int32_t stream = 0; std::cmp_less(stream, load.streams); ++stream) {
    for (uint32_t row = 0; row < load.rows; ++row) {
      batch.tokens.push_back(static_cast<int32_t>(random() % shape.vocabSize));
      batch.positions.push_back(static_cast<int32_t>(load.depth + row));
      batch.sequences.push_back(stream);
      batch.stateTargets.push_back(row + 1 == load.rows ? stream : NoSlot);
    }
    batch.stateSources.push_back(load.depth == 0 ? NoSlot : stream);
    batch.wanted.push_back(static_cast<int32_t>(batch.tokens.size()) - 1);
  }
  batch.verify(shape, load.streams * batch.blockTableStride, load.streams);
  return batch;
}

/// Written to, since untouched pages would all be the same one, and so always in the CPU's caches.
LazyMemory committed(size_t bytes) {
  LazyMemory memory(bytes, bytes, "the projection");
  std::fill_n(memory.data(), bytes, 0);
  return memory;
}

using Seconds = std::vector<double>;

/// Runs one batch on one thread, cut for any number of workers.
class Stopwatch {
public:
  Stopwatch(const RunnableModel &model, const Load &load)
      : model(model), batch(batchOf(load, shapeOf(model.file().main(), model.file().task()))),
        arena(model.file().main().header.arena_bytes, 0, "the model's activations"),
        cache(committed(shapeOf(model.file().main(), model.file().task())
                            .cacheBytes(load.streams * batch.blockTableStride))),
        states(committed(load.streams * model.file().main().header.state_bytes)),
        scratch(committed(model.manifest().scratch_bytes)) {}

  int64_t countTasks(const IngotStage &stage, unsigned workers) const {
    const IngotStep step = stepOf(stage, workers);
    return model.kernel(stage).count_tasks(&step);
  }

  /// By stage and task, the median of so many rounds.
  std::vector<Seconds> timeTasks(unsigned workers, size_t rounds) const {
    std::vector<std::vector<Seconds>> samples(model.main().stages.size());
    for (size_t round = 0; round < rounds; ++round)
      for (size_t stage = 0; stage < samples.size(); ++stage)
        timeStage(model.main().stages[stage], workers, samples[stage]);
    std::vector<Seconds> medians(samples.size());
    for (size_t stage = 0; stage < samples.size(); ++stage) {
      for (Seconds &task : samples[stage]) {
        std::ranges::sort(task);
        medians[stage].push_back(task[rounds / 2]);
      }
    }
    return medians;
  }

private:
  IngotStep stepOf(const IngotStage &stage, unsigned workers) const {
    return batch.asStep(stage.pool, model.main().weights, arena.data(), cache.data(), states.data(),
                        workers);
  }

  void timeStage(const IngotStage &stage, unsigned workers, std::vector<Seconds> &samples) const {
    using Clock = std::chrono::steady_clock;
    const IngotStep step = stepOf(stage, workers);
    samples.resize(countTasks(stage, workers));
    for (int64_t task = 0; task < std::ssize(samples); ++task) {
      const Clock::time_point start = Clock::now();
      model.kernel(stage).run_tasks(&step, stage.arguments, task, task + 1, scratch.data());
      samples[task].push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }

  const RunnableModel &model;
  Batch batch;
  LazyMemory arena;
  LazyMemory cache;
  LazyMemory states;
  LazyMemory scratch;
};

double sum(std::span<const double> seconds) { return std::reduce(seconds.begin(), seconds.end()); }

/// From the start of a stage to that of the next.
double dealt(std::span<const double> tasks, const Placement &placement) {
  const unsigned workers = placement.workers();
  if (tasks.size() < 2 || workers == 1)
    return sum(tasks);
  const uint32_t units = placement.unitsFor(std::ssize(tasks));
  std::vector<std::pair<uint32_t, uint32_t>> runs(workers);
  for (unsigned worker = 0; worker < workers; ++worker)
    runs[worker] = {placement.firstUnitOf(worker, units), placement.firstUnitOf(worker + 1, units)};
  const auto firstWithWork = [&](unsigned self) {
    for (const unsigned number : placement.clusterOf(self).nearest) {
      const Placement::Cluster &cluster = placement.clusters()[number];
      for (unsigned turn = 0; turn < cluster.end - cluster.begin; ++turn)
        if (const unsigned owner = placement.ownerFor(self, cluster, turn);
            runs[owner].first != runs[owner].second)
          return owner;
    }
    return self;
  };
  Seconds clocks(workers);
  for (uint32_t left = units; left != 0;) {
    // Of workers that are free at once, those with a run of their own are the quicker to take it.
    const auto turnOf = [&](size_t w) {
      return std::pair(clocks[w], runs[w].first == runs[w].second);
    };
    size_t self = 0;
    for (size_t worker = 1; worker < workers; ++worker)
      self = turnOf(worker) < turnOf(self) ? worker : self;
    const size_t owner = firstWithWork(self);
    auto &[front, back] = runs[owner];
    const uint32_t count = placement.unitsToTake(self, back - front);
    const uint32_t first = owner == self ? std::exchange(front, front + count) : back -= count;
    const int64_t begin = Placement::firstTaskOf(first, units, std::ssize(tasks));
    const int64_t end = Placement::firstTaskOf(first + count, units, std::ssize(tasks));
    clocks[self] += sum(tasks.subspan(begin, end - begin));
    left -= count;
  }
  return std::ranges::max(clocks) + BarrierSeconds;
}

nlohmann::ordered_json project(const RunnableModel &model, const Load &load, unsigned workers,
                               size_t rounds) {
  const Stopwatch stopwatch(model, load);
  const std::vector<Seconds> times = rounds == 0 ? std::vector<Seconds>(model.main().stages.size())
                                                 : stopwatch.timeTasks(workers, rounds);
  const Placement placement({}, workers);
  nlohmann::ordered_json stages;
  for (size_t index = 0; index < times.size(); ++index) {
    const IngotStage &stage = model.main().stages[index];
    stages.push_back({{"name", stage.name},
                      {"tasks", stopwatch.countTasks(stage, workers)},
                      {"work", sum(times[index])},
                      {"seconds", dealt(times[index], placement)}});
  }
  return stages;
}

} // namespace

int main(int argc, char **argv) try {
  CLI::App app("Prints, as JSON, each stage's tasks, their seconds of work in all, and the seconds "
               "that the workers would take");
  std::string path;
  std::string variant;
  Load load;
  unsigned workers = 32;
  size_t rounds = 7;
  app.add_option("model", path)->required();
  app.add_option("--variant", variant);
  app.add_option("--workers", workers)->check(CLI::Range(1, 1024));
  app.add_option("--streams", load.streams)->check(CLI::Range(1, 512));
  app.add_option("--depth", load.depth, "Positions that each stream has in the cache");
  app.add_option("--rows", load.rows, "Of each stream")->check(CLI::Range(1, 512));
  app.add_option("--rounds", rounds, "With 0, tasks are only counted");
  CLI11_PARSE(app, argc, argv);
  const RunnableModel model(path, variant);
  if (model.isForGpu())
    fail(path, " is for a GPU");
  std::cout << project(model, load, workers, rounds).dump(1) << "\n";
} catch (const std::exception &error) {
  std::cerr << "ingot-projection: " << error.what() << "\n";
  return 2;
}
