// Puts the images of a conversation into its prompt.
#pragma once

#include "runtime/reply/Messages.h"
#include "runtime/text/Tokenizer.h"

namespace ingot::reply {

/// Fails if the model takes no images, or cannot take this one.
std::shared_ptr<const image::Image> prepareImage(std::string file, const image::Settings *settings);

struct EncodedPrompt {
  std::vector<int32_t> ids;
  std::vector<image::PlacedView> views;
};

/// `prompt` is what the template has written, with a marker for each image.
EncodedPrompt encodeWithImages(const MarkedText &prompt, const Images &images,
                               const Tokenizer &tokenizer);

} // namespace ingot::reply
