#include "runtime/engine/drafters/OwnDrafter.h"

#include "runtime/engine/drafters/Ports.h"

#include <utility>

namespace ingot {
namespace {

/// The model's states are kept until there are so many rows to feed, which then cost little each.
constexpr size_t MostBacklog = 64;
/// The model has no states for a prefix that it reuses. The head's cache usually has that prefix
/// too, but for the last few rows, and zeros stand in for theirs. If more than so many are lacking,
/// the head starts where the states do: RoPE only tells how far apart two rows are.
constexpr size_t LongestGap = 128;

} // namespace

/// Positions here are the head's own, which lack the first `skipped` of the text.
class OwnDrafter::Follower final : public SampledTrack {
public:
  Follower(OwnDrafter &owner, const Sequence &text, const SamplingOptions &sampling)
      : SampledTrack(owner.hitRates, sampling), owner(owner),
        width(owner.shape.inputs[owner.inputPort].width),
        sequence{.shares = text.shares, .scope = text.scope} {}
  Follower(const Follower &) = delete;
  Follower &operator=(const Follower &) = delete;
  ~Follower() override { owner.cache.close(sequence); }

  void update(std::span<const int32_t> text) override {
    std::ranges::copy(text.subspan(knownLength()), std::back_inserter(sequence.tokens));
    replaceGuesses(text);
    rewind();
  }

  /// Takes the states of the model's rows, which are at the positions from `rows.position` on.
  void read(const StepRows &rows) {
    if (!isOpen() || rows.position + 1 != skipped + endOfStates())
      reopen(rows.position);
    if (!isOpen())
      return;
    for (size_t row = 0; row < rows.count; ++row)
      std::ranges::copy(rows.model.output(owner.modelPort, rows.first + row),
                        std::back_inserter(kept));
  }

  float prospect(size_t number) const override {
    const size_t length = sequence.tokens.size();
    const bool fits = length + number <= owner.cache.maxPositions();
    return isOpen() && fits && endOfStates() >= length ? rates.overall() : 0;
  }

  size_t backlog() const override { return history.size() - skipped - fed; }
  bool hasLongBacklog() const { return isOpen() && endOfKnown() >= fed + MostBacklog; }

  /// Adds as many rows to the batch as there is room for.
  void feed(bool wantsGuess) {
    const size_t goal = wantsGuess ? history.size() - skipped : endOfKnown();
    const size_t room = owner.shape.maxRows - owner.batch.rows();
    const size_t end = owner.cache.grow(sequence, fed, std::min(goal, fed + room));
    if (end <= fed)
      return;
    for (size_t position = fed; position < end; ++position) {
      if (position < firstKept)
        owner.states.resize(owner.states.size() + width);
      else if (position < sequence.tokens.size())
        std::copy_n(&kept[(position - firstKept) * width], width, std::back_inserter(owner.states));
      else
        std::ranges::copy(guessed, std::back_inserter(owner.states));
    }
    const size_t index = owner.batch.add(sequence, guesses, fed, end, wantsGuess ? goal - 1 : goal);
    fed = end;
    if (wantsGuess && end == goal)
      wanted = index;
  }

  /// After the batch has run.
  void draw() {
    if (const size_t done = std::min(fed, sequence.tokens.size()); done > sequence.cached)
      keepUpTo(done);
    const std::optional<size_t> index = std::exchange(wanted, std::nullopt);
    const auto guess =
        index ? owner.sampler.guess(owner.head->logits(*index), history, sampling) : std::nullopt;
    if (!index || !guess)
      return;
    const std::span own = owner.head->output(owner.outputPort, *index);
    guessed.assign(own.begin(), own.end());
    addGuess(*guess);
  }

  /// Forgets the rows of guesses, and those of a batch that did not run.
  void rewind() {
    fed = sequence.cached;
    wanted.reset();
  }

  /// It then waits for the next states of the model.
  void close() { owner.cache.close(sequence); }

private:
  bool isOpen() const { return !sequence.tables.empty(); }
  /// Of the rows whose states are known.
  size_t endOfStates() const { return firstKept + kept.size() / width; }
  /// Of those that can be fed ahead. The text's last is left for a guess, which needs its logits.
  size_t endOfKnown() const { return std::min(endOfStates(), sequence.tokens.size() - 1); }

  void keepUpTo(size_t position) {
    sequence.cached = position;
    owner.cache.settle(sequence);
    if (position <= firstKept)
      return;
    kept.erase(kept.begin(), kept.begin() + static_cast<ptrdiff_t>((position - firstKept) * width));
    firstKept = position;
  }

  /// For states from this position of the text on. It stays closed while it does not fit.
  void reopen(size_t position) {
    tryToOpen(0, position);
    if (!isOpen() || position > sequence.cached + LongestGap) {
      close();
      sequence.shares = false;
      tryToOpen(position, position);
    }
    kept.clear();
    firstKept = position - skipped + 1;
    rewind();
  }

  void tryToOpen(size_t first, size_t position) {
    KvCache &cache = owner.cache;
    close();
    skipped = first;
    sequence.tokens.assign(history.begin() + static_cast<ptrdiff_t>(first), history.end());
    if (sequence.tokens.size() <= cache.maxPositions() &&
        cache.pagesToOpen(sequence, position - first) <= cache.freePages())
      cache.open(sequence, position - first);
  }

  OwnDrafter &owner;
  size_t width;
  Sequence sequence;
  size_t skipped = 0;
  /// The positions that have been fed, guesses included.
  size_t fed = 0;
  /// The model's states for the rows from `firstKept` on. Those before it that are not cached yet
  /// get zeros, as the first always does.
  std::vector<float> kept;
  size_t firstKept = 0;
  /// The head's own states, for the row of its latest guess.
  std::vector<float> guessed;
  std::optional<size_t> wanted;
};

OwnDrafter::OwnDrafter(std::unique_ptr<Backend> entry, const ModelShape &modelShape,
                       uint64_t cacheBytes, uint64_t prefixBytes)
    : head(std::move(entry)), shape(head->shape()),
      modelPort(drafterPort(modelShape.findOutput(names::States))),
      inputPort(drafterPort(shape.findInput(names::States))),
      outputPort(drafterPort(shape.findOutput(names::States))),
      cache(shape, cacheBytes, prefixBytes) {
  checkDrafter(shape, modelShape, modelShape.outputs[modelPort].width);
  head->reserveCache(cache.blockCount());
}

std::unique_ptr<Track> OwnDrafter::follow(const Sequence &text, const SamplingOptions &sampling) {
  return std::make_unique<Follower>(*this, text, sampling);
}

void OwnDrafter::read(Track &track, const Sequence &text, const StepRows &rows) {
  auto &follower = static_cast<Follower &>(track);
  follower.update(text.tokens);
  follower.read(rows);
  Track *const only = &track;
  while (follower.hasLongBacklog())
    if (step({&only, 1}, /*wantsGuesses=*/false) == 0)
      follower.close();
}

void OwnDrafter::guess(std::span<Track *const> tracks) {
  const double start = head->now();
  if (const size_t rows = step(tracks, /*wantsGuesses=*/true); rows != 0)
    stepTimes.record(rows, head->now() - start);
}

size_t OwnDrafter::step(std::span<Track *const> tracks, bool wantsGuesses) {
  try {
    batch.clear();
    states.clear();
    for (Track *track : tracks)
      static_cast<Follower *>(track)->feed(wantsGuesses);
    if (batch.rows() == 0)
      return 0;
    Batch &input = batch.finish(shape);
    input.inputs[inputPort].floats = states;
    // The tokens of an image have no embedding, and its states tell of it.
    for (int32_t &token : input.tokens)
      token = std::max(token, 0);
    head->run(input);
  } catch (...) {
    for (Track *track : tracks)
      static_cast<Follower *>(track)->rewind();
    throw;
  }
  for (Track *track : tracks)
    static_cast<Follower *>(track)->draw();
  return batch.rows();
}

} // namespace ingot
