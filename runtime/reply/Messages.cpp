#include "runtime/reply/Messages.h"

#include <utility>

namespace ingot::reply {

std::string Content::text() const {
  std::string joined;
  const char *separator = "";
  for (const ContentPart &part : parts)
    if (!part.image)
      joined.append(std::exchange(separator, "\n")).append(part.text);
  return joined;
}

size_t Content::imageCount() const {
  return std::ranges::count_if(parts,
                               [](const ContentPart &part) { return part.image != nullptr; });
}

std::vector<ContentPart> Content::runs() const {
  std::vector<ContentPart> joined;
  for (const ContentPart &part : parts) {
    if (part.image || joined.empty() || joined.back().image)
      joined.push_back(part);
    else
      joined.back().text.append("\n").append(part.text);
  }
  std::erase_if(joined, [](const ContentPart &part) { return !part.image && part.text.empty(); });
  return joined;
}

size_t countImages(std::span<const Message> messages) {
  size_t count = 0;
  for (const Message &message : messages)
    count += message.content.imageCount();
  return count;
}

void Content::addParagraph(Content more) {
  if (empty()) {
    *this = std::move(more);
  } else if (!more.empty()) {
    parts.emplace_back();
    std::ranges::move(more.parts, std::back_inserter(parts));
  }
}

std::string callIdFrom(uint64_t number) {
  std::string id;
  for (; id.size() < CallIdSize; number /= CallIdCharacters.size())
    id += CallIdCharacters[number % CallIdCharacters.size()];
  return id;
}

} // namespace ingot::reply
