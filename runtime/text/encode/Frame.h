#pragma once

#include <cstdint>
#include <vector>

namespace ingot {

/// A token that a tokenizer puts around a text, or the place of that text. BERT's frame for a pair
/// is [CLS] First [SEP] Second [SEP], of which the last two have the type 1.
struct FramePiece {
  static constexpr int32_t First = -1;
  static constexpr int32_t Second = -2;
  /// The tokenizer's BOS, if it adds one and the text does not start with it.
  static constexpr int32_t Opening = -3;

  bool operator==(const FramePiece &) const = default;

  int32_t id = First;
  int32_t type = 0;
};

using Frame = std::vector<FramePiece>;

struct Frames {
  /// For a tokenizer that says only what ends a text.
  static Frames closingWith(const std::vector<int32_t> &closing) {
    Frames frames{.single = {{FramePiece::Opening}, {FramePiece::First}}, .pair = {}};
    for (const int32_t id : closing)
      frames.single.push_back({id});
    return frames;
  }

  static Frames ofBert(int32_t opening, int32_t separator) {
    return {
        .single = {{opening}, {FramePiece::First}, {separator}},
        .pair = {
            {opening}, {FramePiece::First}, {separator}, {FramePiece::Second, 1}, {separator, 1}}};
  }

  static Frames ofRoberta(int32_t opening, int32_t separator) {
    return {.single = {{opening}, {FramePiece::First}, {separator}},
            .pair = {{opening},
                     {FramePiece::First},
                     {separator},
                     {separator},
                     {FramePiece::Second},
                     {separator}}};
  }

  bool operator==(const Frames &) const = default;

  Frame single = {{FramePiece::Opening}, {FramePiece::First}};
  /// Empty if the tokenizer does not say how to join two texts.
  Frame pair;
};

} // namespace ingot
