// Reads the weights of an export one at a time. It follows the words of dialects/stage/Layout.h and
// uses none of its code, so that a fault in the packer or the layout cannot hide.
#pragma once

#include "compiler/eager/Rows.h"
#include "compiler/format/Description.h"

namespace ingot::diff {

class PackedTensor final : public eager::Weight {
public:
  /// A group's weights are `scale * level + shift`, where the levels count from `lowestLevel`
  /// unless they come from a table.
  struct Grid {
    float scale = 0;
    float lowestLevel = 0;
    float shift = 0;
    /// What the scale is a multiple of; 0 without sub-scales.
    float unit = 0;
  };

  /// `weights` is the whole segment.
  PackedTensor(const TensorEntry &entry, std::string_view weights);

  /// Whether the entry's sizes are those of its shape and format. Nothing may be read otherwise.
  bool isWellFormed() const;

  void read(int64_t firstRow, int64_t count, std::span<float> values) const override;
  Grid grid(int64_t row, int64_t group) const;

  const TensorEntry &entry;
  const std::string_view weights;
  const QuantFormat *const quant; ///< Null for floats.
  const int64_t groupLength;

private:
  int64_t padded(int64_t length) const;
  int64_t headerBytes(int64_t length) const;
  int64_t blockBytes(int64_t length) const;
  const uint8_t *blockAt(int64_t row, int64_t column) const;
  void readFloats(int64_t row, std::span<float> values) const;
  void readGroup(int64_t row, int64_t group, std::span<float> values) const;

  const uint8_t *start;
  int64_t blockLength;
  /// Of each group, in a block with sub-scales.
  int64_t fields = 0;
  int64_t scaleBytes = 0;
  int64_t offsetBytes = 0;
  int64_t fullBlockBytes = 0;
};

} // namespace ingot::diff
