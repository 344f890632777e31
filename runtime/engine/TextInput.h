// Turns texts into the input of a request that embeds, classifies or ranks.
#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/image/Image.h"
#include "runtime/text/ChatTemplate.h"
#include <array>

namespace ingot {

struct TextInput {
  std::vector<int32_t> ids;
  /// For each id, or empty if all are 0.
  std::vector<int32_t> types;
  /// So many first tokens are left out of the pooling.
  uint32_t unpooled = 0;
  /// The tokens that truncation dropped.
  uint32_t cut = 0;
  /// Those of a chat's images.
  std::vector<image::PlacedView> views;
};

struct TextOptions {
  /// Without one, the checkpoint's default.
  std::optional<std::string> promptName;
  /// Without it, a text is cut only if the checkpoint asks for that.
  std::optional<bool> truncates;
  /// Unless it is 0, it takes the place of the checkpoint's limit, up to the context.
  uint32_t maxTokens = 0;
};

class TextFramer {
public:
  /// `shape` must outlive it. `chatTemplate` is Jinja source, which only some rerankers need.
  TextFramer(const ModelShape &shape, Tokenizer tokenizer, std::string_view chatTemplate);

  /// Fails as TooLong if it does not fit, and may not be cut. A text loses its end, and of a pair
  /// the longer one goes first.
  TextInput frame(std::string_view first, std::optional<std::string_view> second,
                  const TextOptions &options) const;

private:
  using Texts = std::array<std::vector<int32_t>, 2>;

  const std::string &promptOf(const TextOptions &options) const;
  std::vector<int32_t> encode(std::string_view text) const;
  TextInput fill(const Frame &frame, const Texts &texts) const;
  TextInput fillChat(const std::string &prompt, std::string_view query,
                     std::string_view document) const;

  const ModelShape &shape;
  Tokenizer tokenizer;
  std::optional<ChatTemplate> pairTemplate;
};

} // namespace ingot
