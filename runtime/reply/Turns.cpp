#include "runtime/reply/Turns.h"

#include <deque>
#include <utility>

namespace ingot::reply {
namespace {

bool isSystem(const Message &message) { return message.role == "system"; }

/// Results without an id answer the latest calls, in their order.
void pairResults(std::vector<Message> &messages) {
  std::deque<std::string> open;
  for (Message &message : messages) {
    if (message.role == "assistant") {
      open.clear();
      for (const Call &call : message.calls)
        open.push_back(call.id);
    } else if (message.role == "tool" && !open.empty()) {
      if (message.callId.empty())
        message.callId = open.front();
      if (message.callId == open.front())
        open.pop_front();
    }
  }
}

/// Each call becomes a message of its own, followed by its result.
std::vector<Message> withOneCallEach(std::vector<Message> messages) {
  std::vector<Message> split;
  for (size_t at = 0; at < messages.size();) {
    Message head = std::move(messages[at++]);
    if (head.calls.size() <= 1) {
      split.push_back(std::move(head));
      continue;
    }
    std::multimap<std::string, Message> results;
    for (; at < messages.size() && messages[at].role == "tool"; ++at) {
      const std::string id = messages[at].callId;
      results.emplace(id, std::move(messages[at]));
    }
    for (const Call &call : std::exchange(head.calls, {})) {
      head.calls = {call};
      split.push_back(std::exchange(head, {.role = "assistant"}));
      if (const auto result = results.lower_bound(call.id);
          result != results.end() && result->first == call.id)
        split.push_back(std::move(results.extract(result).mapped()));
    }
    for (auto &[id, unpaired] : results)
      split.push_back(std::move(unpaired));
  }
  return split;
}

void join(Message &message, Message next) {
  message.content.addParagraph(std::move(next.content));
  if (!next.reasoning.empty())
    message.reasoning.append(message.reasoning.empty() ? "" : "\n\n").append(next.reasoning);
  message.calls = std::move(next.calls);
  if (message.name != next.name)
    message.name.clear();
}

/// The system prompt starts the user's first message, as Gemma's makers advise.
std::vector<Message> withoutSystemRole(std::vector<Message> messages) {
  messages = withOneSystemMessage(std::move(messages));
  messages[0].role = "user";
  if (messages.size() > 1 && messages[1].role == "user") {
    join(messages[0], std::move(messages[1]));
    messages.erase(messages.begin() + 1);
  }
  return messages;
}

std::vector<Message> takingTurns(std::vector<Message> messages, const Conventions &conventions) {
  std::vector<Message> turns;
  bool hasUser = false;
  for (Message &message : messages) {
    const bool isUser = message.role == "user";
    const bool isReply = message.role == "assistant";
    const bool followsCalls =
        !turns.empty() && (turns.back().role == "tool" || !turns.back().calls.empty());
    const bool repeatsRole = !turns.empty() && turns.back().role == message.role && !followsCalls;
    if (repeatsRole && ((isUser && conventions.takesOneUserMessageInARow) ||
                        (isReply && conventions.takesOneReplyInARow))) {
      join(turns.back(), std::move(message));
      continue;
    }
    if (isUser && followsCalls && conventions.needsAnswerAfterCalls)
      turns.push_back({.role = "assistant"});
    if (isReply && conventions.needsUserFirst && !std::exchange(hasUser, true))
      turns.push_back({.role = "user"});
    hasUser = hasUser || isUser;
    turns.push_back(std::move(message));
  }
  if (conventions.needsUser && !hasUser && !turns.empty())
    turns.insert(std::ranges::find_if_not(turns, isSystem), {.role = "user"});
  return turns;
}

} // namespace

std::vector<Message> withOneSystemMessage(std::vector<Message> messages) {
  std::vector<Message> merged = {{.role = "system"}};
  for (Message &message : messages) {
    if (isSystem(message))
      merged[0].content.addParagraph(std::move(message.content));
    else
      merged.push_back(std::move(message));
  }
  return merged;
}

std::vector<Message> arrangeTurns(std::vector<Message> messages, const Conventions &conventions) {
  pairResults(messages);
  if (conventions.rejectsSystemRole && std::ranges::any_of(messages, isSystem))
    messages = withoutSystemRole(std::move(messages));
  if (conventions.takesOneSystemMessage && !messages.empty() &&
      std::any_of(messages.begin() + 1, messages.end(), isSystem))
    messages = withOneSystemMessage(std::move(messages));
  if (conventions.takesOneCall)
    messages = withOneCallEach(std::move(messages));
  return takingTurns(std::move(messages), conventions);
}

} // namespace ingot::reply
