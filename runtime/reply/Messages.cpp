#include "runtime/reply/Messages.h"

namespace ingot::reply {

std::string Content::text() const {
  std::string joined;
  for (const ContentPart &part : parts)
    joined.append(&part == parts.data() ? "" : "\n").append(part.text);
  return joined;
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
