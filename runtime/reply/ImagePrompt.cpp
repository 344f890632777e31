#include "runtime/reply/ImagePrompt.h"

#include "runtime/support/Failures.h"

namespace ingot::reply {
namespace {

/// In the text, as processors do it, since an image's line breaks may join those around it in one
/// token. A marker that a message spells stays text.
MarkedText expandMarkers(const MarkedText &prompt, const Images &images) {
  const std::string &marker = images.front()->settings.spelling.marker;
  MarkedText expanded;
  size_t done = 0;
  size_t found = 0;
  for (size_t at = 0; (at = prompt.view().find(marker, at)) != std::string::npos; ++at) {
    if (prompt.origin(at, marker.size()) != Origin::Template || found++ >= images.size())
      continue;
    expanded.append(prompt, done, at - done);
    expanded.append(images[found - 1]->text);
    done = at + marker.size();
  }
  if (found != images.size())
    failAs<Unsupported>("the messages have ", images.size(),
                        " image(s), but the chat template "
                        "writes ",
                        marker, " for ", found,
                        "; it may take them only from the user (--chat-template selects another)");
  expanded.append(prompt, done);
  return expanded;
}

} // namespace

std::shared_ptr<const image::Image> prepareImage(std::string file,
                                                 const image::Settings *settings) {
  if (!settings)
    failAs<Unsupported>("this model takes no images: it has no vision tower, or was exported "
                        "without it, as with --no-vision or --tensor-parallel");
  return std::make_shared<image::Image>(std::move(file), *settings);
}

EncodedPrompt encodeWithImages(const MarkedText &prompt, const Images &images,
                               const Tokenizer &tokenizer) {
  if (images.empty())
    return {tokenizer.encode(prompt)};
  std::vector<std::shared_ptr<const image::View>> views;
  for (const auto &image : images)
    views.insert(views.end(), image->views.begin(), image->views.end());

  const std::string &spelling = images.front()->settings.spelling.placeholder;
  const int32_t placeholder = tokenizer.findAddedToken(spelling).value_or(-1);
  const std::vector<int32_t> ids = tokenizer.encode(expandMarkers(prompt, images));
  if (std::ranges::count(ids, placeholder) != std::ssize(views))
    failAs<Unsupported>("in this tokenizer ", spelling, " does not stand for images alone");
  EncodedPrompt encoded;
  for (const int32_t id : ids) {
    if (id != placeholder) {
      encoded.ids.push_back(id);
      continue;
    }
    const auto &view = views[encoded.views.size()];
    encoded.views.push_back({encoded.ids.size(), view});
    for (int64_t index = 0; index < view->tokens.area(); ++index)
      encoded.ids.push_back(view->idOfToken(index));
  }
  return encoded;
}

} // namespace ingot::reply
