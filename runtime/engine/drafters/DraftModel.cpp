#include "runtime/engine/drafters/DraftModel.h"

#include <limits>

namespace ingot {

/// The draft model's own sequence. Guesses are fed past its cached tokens, and count as cached once
/// the text confirms them.
class DraftModel::Follower final : public SampledTrack {
public:
  Follower(DraftModel &owner, const Sequence &text, const SamplingOptions &sampling)
      : SampledTrack(owner.hitRates, sampling), owner(owner),
        sequence{.shares = text.shares, .scope = text.scope, .marks = text.marks} {}
  Follower(const Follower &) = delete;
  Follower &operator=(const Follower &) = delete;
  ~Follower() override { owner.cache.close(sequence); }

  void update(std::span<const int32_t> text) override {
    const size_t known = knownLength();
    const size_t right = replaceGuesses(text);
    for (const int32_t token : text.subspan(known)) {
      // The large model's padding has no row here, and any token will do in its place.
      sequence.tokens.push_back(static_cast<uint32_t>(token) < owner.shape.vocabSize ? token : 0);
    }
    const size_t confirmed = std::min({fed, known + right, text.size() - 1});
    if (isOpen() && text.size() <= owner.cache.maxPositions() &&
        owner.cache.canGoOnFrom(sequence, confirmed)) {
      sequence.cached = confirmed;
      owner.cache.settle(sequence);
    } else {
      reopen();
    }
    fed = sequence.cached;
  }

  float prospect(size_t number) const override {
    const bool fits = sequence.tokens.size() + number <= owner.cache.maxPositions();
    return isOpen() && fits ? rates.overall() : 0;
  }

  size_t backlog() const override { return history.size() - fed; }

  /// Adds as much of the backlog to the batch as there are rows and pages for.
  void feed() {
    const size_t room = owner.shape.maxRows - owner.batch.rows();
    const size_t end = owner.cache.grow(sequence, fed, std::min(history.size(), fed + room));
    if (end <= fed)
      return;
    const size_t index = owner.batch.add(sequence, guesses, fed, end, history.size() - 1);
    fed = end;
    if (end == history.size())
      wanted = index;
  }

  /// After the batch has run.
  void draw() {
    if (sequence.cached < fed && fed < sequence.tokens.size()) {
      sequence.cached = fed;
      owner.cache.settle(sequence);
    }
    if (!wanted)
      return;
    const size_t index = *wanted;
    wanted.reset();
    const auto guess = owner.sampler.guess(owner.logits(index), history, sampling);
    if (!guess || static_cast<uint32_t>(guess->token) >= owner.shape.vocabSize)
      return;
    addGuess(*guess);
  }

  /// Forgets the rows of a batch that did not run.
  void rewind() {
    fed = sequence.cached;
    wanted.reset();
  }

private:
  bool isOpen() const { return !sequence.tables.empty(); }

  /// It stays closed while it does not fit.
  void reopen() {
    KvCache &cache = owner.cache;
    cache.close(sequence);
    const size_t length = sequence.tokens.size();
    if (length <= cache.maxPositions() && cache.hasSpareStates() &&
        cache.pagesToOpen(sequence, length - 1) <= cache.freePages())
      cache.open(sequence, length - 1);
  }

  DraftModel &owner;
  Sequence sequence;
  /// The positions that have been fed, guesses included.
  size_t fed = 0;
  std::optional<size_t> wanted;
};

DraftModel::DraftModel(std::unique_ptr<Backend> backend, uint32_t vocabSize, uint64_t cacheBytes,
                       uint64_t prefixBytes)
    : model(std::move(backend)), shape(model->shape()), vocabSize(vocabSize),
      cache(shape, cacheBytes, prefixBytes) {
  model->reserveCache(cache.blockCount());
  if (cache.stateCount() != 0)
    model->reserveStates(cache.stateCount());
}

std::unique_ptr<Track> DraftModel::follow(const Sequence &text, const SamplingOptions &sampling) {
  return std::make_unique<Follower>(*this, text, sampling);
}

void DraftModel::guess(std::span<Track *const> tracks) {
  const double start = model->now();
  try {
    batch.clear();
    for (Track *track : tracks)
      static_cast<Follower *>(track)->feed();
    if (batch.rows() == 0)
      return;
    model->run(batch.finish(shape));
  } catch (...) {
    for (Track *track : tracks)
      static_cast<Follower *>(track)->rewind();
    throw;
  }
  for (Track *track : tracks)
    static_cast<Follower *>(track)->draw();
  stepTimes.record(batch.rows(), model->now() - start);
}

/// Of the large model's tokens, since the two may pad their vocabularies differently.
std::span<const float> DraftModel::logits(size_t index) {
  const std::span<const float> own = model->logits(index);
  if (own.size() >= vocabSize)
    return own.first(vocabSize);
  paddedLogits.resize(vocabSize, std::numeric_limits<float>::lowest());
  std::ranges::copy(own, paddedLogits.begin());
  return paddedLogits;
}

} // namespace ingot
