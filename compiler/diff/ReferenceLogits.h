// Is the model the one that another framework runs?
#pragma once

#include "compiler/diff/Logits.h"
#include "compiler/diff/Report.h"
#include "runtime/support/MappedFile.h"

namespace ingot::diff {

/// A .npy file of logits, compared a position at a time with eager's in fp32 and the export's.
class ReferenceLogits {
public:
  /// Fails unless the file holds finite floats, in the shape [positions, vocabSize].
  ReferenceLogits(const std::filesystem::path &path, size_t positions, size_t vocabSize);

  void compare(size_t position, Logits eager, Logits exported);
  const ReferenceReport &report() const { return outcome; }

private:
  Logits read(size_t position);

  MappedFile file;
  size_t positions;
  size_t elementBytes = 0;
  std::string_view data;
  std::vector<float> row;
  double errorSquares = 0;
  double squares = 0;
  ReferenceReport outcome;
};

} // namespace ingot::diff
