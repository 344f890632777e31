// Usage: ingot-round MODEL.so THREADS
// Times a round of speculation with the model's own drafter, as if every guess were right, which
// costs the most. Prints the median seconds of a plain step, of three guesses, and of their check.
#include "runtime/device/RunnableModel.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <numeric>

namespace {

using namespace ingot;

constexpr uint32_t Guesses = 3;
constexpr uint32_t Depth = 100;
constexpr size_t Rounds = 31;

Batch batchOf(const Backend &backend, uint32_t first, uint32_t rows, uint32_t wanted) {
  const ModelShape shape = backend.shape();
  std::vector<int32_t> tokens(rows);
  std::iota(tokens.begin(), tokens.end(), static_cast<int32_t>(first));
  Batch batch = Batch::ofSequence(shape, tokens, first, std::vector<int32_t>(first));
  batch.wanted.erase(batch.wanted.begin(), batch.wanted.end() - wanted);
  // Any wanted row may be the last one accepted, and so leaves a snapshot.
  if (shape.stateBytes != 0 && first != 0)
    std::iota(batch.stateTargets.end() - wanted, batch.stateTargets.end(), 1);
  return batch;
}

void prepare(Backend &backend) {
  backend.reserveCache(backend.shape().blocksFor(2 * size_t{Depth}) *
                       static_cast<uint32_t>(backend.shape().pools.size()));
  if (backend.shape().stateBytes != 0)
    backend.reserveStates(Guesses + 2);
  backend.run(batchOf(backend, 0, Depth, 1));
}

/// The drafter's steps of one round.
std::vector<Batch> prepareGuesses(Backend &head) {
  if (head.shape().borrowsCache) {
    const Batch step = batchOf(head, Depth - 1, 1, 1);
    return {Guesses, step};
  }
  prepare(head);
  // For its first guess, the head also reads the tokens that the last round accepted.
  std::vector steps{batchOf(head, Depth, Guesses + 1, 1)};
  for (uint32_t guess = 1; guess < Guesses; ++guess)
    steps.push_back(batchOf(head, Depth + Guesses + guess, 1, 1));
  return steps;
}

double secondsOf(Backend &backend, const std::vector<Batch> &batches) {
  const auto start = std::chrono::steady_clock::now();
  for (const Batch &batch : batches)
    backend.run(batch);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 3)
    fail("usage: ingot-round MODEL.so THREADS");
  const auto model = makeBackend(std::make_shared<RunnableModel>(argv[1], ""), std::stoi(argv[2]));
  const auto head = model->openEntry(names::Guess);
  if (!head)
    fail(argv[1], " has no drafter of its own");
  prepare(*model);
  const std::vector<Batch> guesses = prepareGuesses(*head);
  std::array<std::vector<double>, 3> samples;
  for (size_t round = 0; round < Rounds; ++round) {
    samples[0].push_back(secondsOf(*model, {batchOf(*model, Depth, 1, 1)}));
    samples[1].push_back(secondsOf(*head, guesses));
    samples[2].push_back(secondsOf(*model, {batchOf(*model, Depth, Guesses + 1, Guesses + 1)}));
  }
  for (std::vector<double> &seconds : samples) {
    std::ranges::sort(seconds);
    std::cout << seconds[Rounds / 2] << "\n";
  }
} catch (const std::exception &error) {
  std::cerr << "ingot-round: " << error.what() << "\n";
  return 2;
}
