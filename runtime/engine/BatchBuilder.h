#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/cache/Sequence.h"

namespace ingot {

/// Gathers rows of several sequences into one step's input.
class BatchBuilder {
public:
  void clear();
  /// Adds the positions from `begin` to `end`, for which the sequence must have pages and states.
  /// Those past its tokens take theirs from `draft`. Returns the index of the logits of
  /// `firstLogits`, from where on each row wants them.
  size_t add(const Sequence &sequence, std::span<const int32_t> draft, size_t begin, size_t end,
             size_t firstLogits, size_t endOfWanted = SIZE_MAX);
  /// Comes after `add`, with those of all the sequence's tokens. Rows without any have the type 0.
  void addTypes(std::span<const int32_t> tokenTypes, size_t begin, size_t end);
  size_t rows() const { return batch.tokens.size(); }
  /// The sequences must not have changed since they were added.
  Batch &finish(const ModelShape &shape);

private:
  void addStates(const Sequence &sequence, size_t begin, size_t end);

  Batch batch;
  std::vector<int32_t> types;
  std::vector<const Sequence *> sequences;
  size_t longest = 0;
};

} // namespace ingot
