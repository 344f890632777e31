#include "runtime/reply/Continuation.h"

#include "runtime/reply/Parts.h"

namespace ingot::reply {
namespace {

constexpr std::string_view EndMark = "INGOT_MESSAGE_GOES_ON";

} // namespace

std::string markLastMessage(std::vector<Message> &messages) {
  if (messages.empty() || messages.back().role != "assistant" || !messages.back().calls.empty())
    fail("only a last message of the assistant's, without calls, can be continued");
  std::string text = messages.back().content.text();
  // The space shows whether the template trims a message.
  messages.back().content = concat(text, EndMark, " ");
  return text;
}

MarkedText cutAtMark(const MarkedText &prompt) {
  const std::string_view text = prompt.view();
  size_t end = text.rfind(EndMark);
  if (end == std::string_view::npos || prompt.origin(end, EndMark.size()) != Origin::Message)
    fail("the chat template leaves out or rewrites the last message, so it cannot be continued");
  if (!text.substr(end + EndMark.size()).starts_with(' '))
    while (end != 0 && isWhiteSpace(text[end - 1]) && prompt.origin(end - 1, 1) == Origin::Message)
      --end;
  return prompt.slice(0, end);
}

} // namespace ingot::reply
