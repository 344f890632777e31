// The sequences run in rounds, each of which is one saved step:
//
//     room for the rows of each input in turn | how many each has | each sequence's ids
#include "compiler/calibrate/Recorder.h"

#include "compiler/calibrate/Arrays.h"
#include "compiler/eager/ModelIr.h"
#include "compiler/export/Export.h"
#include "compiler/format/Digests.h"
#include "dialects/stage/Layout.h"
#include "runtime/cpu/StageWalker.h"
#include "runtime/engine/Engine.h"
#include "runtime/host/ThreadCount.h"
#include "runtime/support/Bytes.h"

namespace ingot::calibration {
namespace {

using Block = Inputs::Block;

/// Sampled side by side. More would be little faster, and need more cache.
constexpr size_t Streams = 16;

int64_t lengthOf(const Start &start) { return std::ssize(start.ids) + start.newTokens; }

/// Of a route with so many choices.
int64_t blocksInRoute(int64_t choices) {
  return llvm::divideCeilSigned(2 * choices * int64_t{sizeof(float)}, int64_t{sizeof(Block)});
}

/// One input or route of linears, and its place in a round's file.
struct Track {
  size_t stage;
  ResultEntry result;
  int64_t width; ///< In blocks.
  int64_t firstBlock;
  int64_t rows = 0;
};

/// With room for so many rows in each.
std::vector<Track> tracksOf(const Description &description,
                            const std::map<std::string, Operands> &operands, int64_t rows) {
  std::vector<Track> tracks;
  int64_t blocks = 0;
  for (const auto [stage, entry] : llvm::enumerate(description.stages)) {
    for (const ResultEntry &result : entry.results) {
      if (result.type == "q8")
        tracks.push_back({stage, result, Inputs::blocksIn(result.width), blocks});
      else if (llvm::any_of(operands,
                            [&](const auto &each) { return each.second.route == result.label; }))
        tracks.push_back({stage, result, blocksInRoute(result.width / 2), blocks});
      else
        continue;
      blocks += rows * tracks.back().width;
    }
  }
  return tracks;
}

/// Stops after each stage that makes an input of linears, and writes that to a file.
class RecordingBackend final : public Backend {
public:
  RecordingBackend(const RunnableModel &model, std::span<Track> tracks, const OutputFile &file)
      : model(model), modelShape(shapeOf(model.main().entry, model.file().task())), tracks(tracks),
        file(file), arena(model.main().entry.header.arena_bytes, 0, "the model's activations"),
        walker(defaultThreadCount(), model.manifest().scratch_bytes) {
    for (const IngotStage &stage : model.main().stages)
      stages.push_back({model.kernel(stage), stage.arguments, stage.pool});
    if (modelShape.stateBytes != 0)
      RecordingBackend::reserveStates(1);
  }

  ModelShape shape() const override { return modelShape; }
  void reserveCache(uint32_t blocks) override {
    const uint64_t bytes = modelShape.cacheBytes(blocks);
    cache = LazyMemory(bytes, bytes, "the KV cache");
  }

  void reserveStates(uint32_t slots) override {
    states = LazyMemory(slots * modelShape.stateBytes, 0, "the recurrent states");
  }

  void run(const Batch &batch) override {
    std::vector<IngotStep> steps(modelShape.pools.size());
    for (const auto [pool, step] : llvm::enumerate(steps))
      step = batch.asStep(pool, model.main().weights, arena.data(), cache.data(), states.data(),
                          walker.threads());
    batch.writeInputs(model.main().entry, arena.data());
    size_t next = 0;
    const auto runUpTo = [&](size_t end) {
      walker.run(steps, std::span(stages).subspan(next, end - next));
      next = end;
    };
    for (Track &track : tracks) {
      runUpTo(track.stage + 1);
      write(track, std::ssize(track.result.place == "rows" ? batch.tokens : batch.wanted));
    }
    runUpTo(stages.size());
  }

  std::span<const float> outputIn(size_t port, size_t index, RowBuffer &) override {
    const IngotPort &own = model.main().entry.ports[port];
    const void *row = arena.data() + own.offset + index * own.stride;
    return {static_cast<const float *>(row), own.width};
  }

private:
  void write(Track &track, int64_t rows) {
    static_assert(offsetof(Block, scale) == stage::Q8Block::Scale);
    std::vector<Block> blocks(rows * track.width);
    for (int64_t row = 0; row < rows; ++row) {
      const auto *source = arena.data() + track.result.offset + row * track.result.stride;
      Block *target = &blocks[row * track.width];
      if (track.result.type != "q8")
        std::memcpy(target, source, track.result.width * sizeof(float));
      else
        for (int64_t block = 0; block < track.width; ++block)
          target[block] = load<Block>(source + block * stage::Q8Block::Bytes);
    }
    file.write((track.firstBlock + track.rows * track.width) * sizeof(Block), bytesOf(blocks));
    track.rows += rows;
  }

  const RunnableModel &model;
  ModelShape modelShape;
  std::span<Track> tracks;
  const OutputFile &file;
  std::vector<StageWalker::Stage> stages;
  LazyMemory arena;
  LazyMemory cache;
  LazyMemory states;
  StageWalker walker;
};

Text feed(std::unique_ptr<Backend> backend, std::span<const Start> starts, uint32_t blocks,
          Progress &progress) {
  backend->reserveCache(blocks);
  Text text;
  for (const Start &start : starts) {
    backend->run(Batch::ofSequence(backend->shape(), text.emplace_back(start.ids), 0));
    progress.advance(lengthOf(start));
  }
  return text;
}

Text sample(std::unique_ptr<Backend> backend, std::span<const Start> starts, uint32_t blocks,
            Progress &progress) {
  // Half goes to states, if there are any. A preempted sequence would be recorded twice.
  const ModelShape shape = backend->shape();
  const uint64_t cacheBytes =
      2 * starts.size() *
      std::max(shape.cacheBytes(blocks), StatePool::SlotsOfSequence * shape.stateBytes);
  Engine engine(std::move(backend), {}, {.kv_cache_bytes = cacheBytes});
  Text text(starts.size());
  std::map<uint64_t, Ids *> unfinished;
  for (const auto [start, ids] : llvm::zip_equal(starts, text)) {
    ids = start.ids;
    unfinished[engine.submit(
        ids, {.seed = start.seed, .max_new_tokens = start.newTokens, .temperature = 1})] = &ids;
    progress.advance(std::ssize(ids));
  }
  while (!unfinished.empty()) {
    engine.step();
    for (IngotEvent event; (event = engine.nextEvent()).kind != INGOT_EVENT_NONE;) {
      if (event.kind == INGOT_EVENT_TOKEN) {
        unfinished.at(event.request)->push_back(event.token);
        progress.advance();
      } else if (event.kind == INGOT_EVENT_FINISHED) {
        if (event.finish_reason == INGOT_FINISH_ERROR)
          fail("cannot sample a text for calibration: ", event.message);
        unfinished.erase(event.request);
      }
    }
  }
  return text;
}

} // namespace

Recorder::Recorder(const Checkpoint &checkpoint, std::vector<Start> given)
    : starts(std::move(given)) {
  for (const Start &start : starts)
    longest = std::max(longest, lengthOf(start));
  const Recipe recipe = parseRecipe(R"({"embedding": {}, "linear:int8": {}})", "");
  const TemporaryFolder folder;
  exportModel(checkpoint,
              {.recipe = recipe,
               .targets = resolveTargets({"native"}),
               .contextLength = longest,
               .notify = [](std::string_view) {}},
              folder.path("recorder.so"));
  model = std::make_shared<const RunnableModel>(folder.path("recorder.so"), "");
  const eager::ModelIr ir(checkpoint, recipe);
  for (llm::LinearOp linear : ir.function().getOps<llm::LinearOp>()) {
    Operands &own = operands[linear.getLabel().str()];
    own.input = llm::labelOf(linear.getInput().getDefiningOp());
    if (const mlir::Value route = linear.getRoute()) {
      own.route = llm::labelOf(route.getDefiningOp());
      own.choices = llm::choicesOf(route);
      own.hasParts = llm::widthOf(linear.getInput()) != llm::widthOf(linear.getWeight());
    }
  }
}

std::vector<Recording::Runs> Recording::inputsOfExperts(const Operands &of, int64_t columns,
                                                        int64_t experts) const {
  std::vector<Runs> byExpert(experts);
  const int64_t width = Inputs::blocksIn(columns);
  const int64_t routeWidth = blocksInRoute(of.choices);
  for (const auto [inputs, routes] : llvm::zip_equal(values.at(of.input), values.at(of.route))) {
    for (int64_t row = 0; row * routeWidth < std::ssize(routes); ++row) {
      const auto *route = reinterpret_cast<const char *>(&routes[row * routeWidth]);
      for (int64_t choice = 0; choice < of.choices; ++choice)
        byExpert.at(static_cast<size_t>(load<float>(route + choice * sizeof(float))))
            .push_back(
                inputs.subspan((of.hasParts ? row * of.choices + choice : row) * width, width));
    }
  }
  return byExpert;
}

uint64_t Recorder::identity() const {
  std::string all = concat(model->manifest().identity);
  for (const Start &start : starts)
    all += concat(" ", start.newTokens, " ", start.seed, " ", digestOf(bytesOf(start.ids)));
  return digestOf(all);
}

Recording Recorder::record(SavedSteps &steps, const Notify &notify) const {
  const int64_t tokens = llvm::sum_of(llvm::map_range(starts, lengthOf));
  const bool isSampled = starts.front().newTokens != 0;
  Progress progress(
      notify, concat("calibration: ", isSampled ? "sampling " : "running ", tokens, " tokens"),
      tokens);
  const ModelFile &exported = model->file();
  const Description description = parseDescription(exported.main().description,
                                                   exported.main().weights.size(), exported.name());

  Recording recording{.operands = operands};
  for (size_t first = 0; first < starts.size(); first += Streams) {
    const auto round = std::span(starts).subspan(first, std::min(Streams, starts.size() - first));
    const int64_t room = llvm::sum_of(llvm::map_range(round, lengthOf));
    std::vector<Track> tracks = tracksOf(description, operands, room);
    const int64_t allBlocks = tracks.back().firstBlock + room * tracks.back().width;
    std::string_view bytes = steps.take(concat("round ", first), [&](const OutputFile &file) {
      auto backend = std::make_unique<RecordingBackend>(*model, tracks, file);
      const uint32_t blocks = backend->shape().blocksFor(longest);
      const Text text = (isSampled ? sample : feed)(std::move(backend), round, blocks, progress);
      file.write(allBlocks * sizeof(Block),
                 bytesOf(llvm::map_to_vector(
                     tracks, [](const Track &track) { return static_cast<int32_t>(track.rows); })));
      for (const auto [ids, start] : llvm::zip_equal(text, round)) {
        if (std::ssize(ids) != lengthOf(start))
          fail("cannot sample a text for calibration: a sequence ended early");
        file.append(bytesOf(ids));
      }
    });

    const std::span blocks = takeFront<Block>(bytes, allBlocks);
    for (const auto [track, rows] :
         llvm::zip_equal(tracks, takeFront<int32_t>(bytes, tracks.size())))
      recording.values[track.result.label].push_back(
          blocks.subspan(track.firstBlock, rows * track.width));
    for (const Start &start : round) {
      const std::span ids = takeFront<int32_t>(bytes, lengthOf(start));
      recording.text.emplace_back(ids.begin(), ids.end());
    }
    progress.reach(tokensIn(recording.text));
  }
  return recording;
}

} // namespace ingot::calibration
