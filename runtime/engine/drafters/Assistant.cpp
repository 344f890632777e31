#include "runtime/engine/drafters/Assistant.h"

#include "runtime/engine/drafters/Ports.h"

namespace ingot {

class Assistant::Follower final : public SampledTrack {
public:
  Follower(Assistant &owner, const Sequence &text, const SamplingOptions &sampling)
      : SampledTrack(owner.hitRates, sampling), owner(owner), text(text) {}

  void update(std::span<const int32_t> tokens) override { replaceGuesses(tokens); }

  void read(const StepRows &rows) {
    if (!rows.lastWanted)
      return;
    const std::span hidden = rows.model.output(owner.modelPort, *rows.lastWanted);
    ofModel.assign(hidden.begin(), hidden.end());
    position = rows.position + rows.count - 1;
  }

  float prospect(size_t /*number*/) const override { return canGuess() ? rates.overall() : 0; }
  bool canGuess() const { return !ofModel.empty() && position + 2 == knownLength(); }

  void addRow() { owner.batch.add(text, {}, position, position + 1, position); }

  void fillRow(Batch &input, size_t row) const {
    input.tokens[row] = history.back();
    input.inputs[owner.positionPort].ids[row] = static_cast<int32_t>(position + 1);
    std::ranges::copy(guesses.empty() ? ofModel : own,
                      &input.inputs[owner.inputPort].floats[row * ofModel.size()]);
  }

  void draw(size_t row) {
    const auto guess = owner.sampler.guess(owner.head->logits(row), history, sampling);
    if (!guess)
      return;
    const std::span states = owner.head->output(owner.outputPort, row);
    own.assign(states.begin(), states.end());
    addGuess(*guess);
  }

private:
  Assistant &owner;
  /// Its pages are those that the assistant reads.
  const Sequence &text;
  /// The model's hidden states, of the row at `position`.
  std::vector<float> ofModel;
  size_t position = 0;
  /// The assistant's, after its latest guess.
  std::vector<float> own;
};

Assistant::Assistant(std::unique_ptr<Backend> entry, const ModelShape &modelShape)
    : head(std::move(entry)), shape(head->shape()),
      modelPort(drafterPort(modelShape.findOutput(names::Hidden))),
      inputPort(drafterPort(shape.findInput(names::States))),
      positionPort(drafterPort(shape.findInput(names::QueryPosition))),
      outputPort(drafterPort(shape.findOutput(names::States))) {
  checkDrafter(shape, modelShape, modelShape.outputs[modelPort].width);
  if (shape.kvBlockBytes != modelShape.kvBlockBytes ||
      shape.pools.size() != modelShape.pools.size() || shape.inputs[positionPort].limit == 0)
    refuseDrafter();
}

std::unique_ptr<Track> Assistant::follow(const Sequence &text, const SamplingOptions &sampling) {
  return std::make_unique<Follower>(*this, text, sampling);
}

void Assistant::read(Track &track, const Sequence &text, const StepRows &rows) {
  track.update(text.tokens);
  static_cast<Follower &>(track).read(rows);
}

void Assistant::guess(std::span<Track *const> tracks) {
  const double start = head->now();
  std::vector<Follower *> followers;
  batch.clear();
  for (Track *track : tracks)
    if (auto *follower = static_cast<Follower *>(track); follower->canGuess())
      followers.emplace_back(follower)->addRow();
  if (followers.empty())
    return;
  Batch &input = batch.finish(shape);
  for (size_t row = 0; row < followers.size(); ++row)
    followers[row]->fillRow(input, row);
  head->run(input);
  for (size_t row = 0; row < followers.size(); ++row)
    followers[row]->draw(row);
  stepTimes.record(followers.size(), head->now() - start);
}

} // namespace ingot
