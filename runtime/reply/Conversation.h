// Messages, tools and the demands on the next reply, as a prompt and as the syntax of that reply.
#pragma once

#include "runtime/reply/ChatTemplates.h"
#include "runtime/reply/ImagePrompt.h"
#include "runtime/reply/Messages.h"
#include "runtime/reply/Syntax.h"

namespace ingot::reply {

enum class ToolChoice { Auto, None, Required };

struct ChatSettings {
  std::vector<Tool> tools;
  ToolChoice choice = ToolChoice::Auto;
  /// If not empty, the reply is one call of this tool.
  std::string requiredTool;
  bool allowsOneCall = false;
  /// The reply goes on from the last message.
  bool continuesLast = false;
  /// That the answer must fit, as JSON. Empty for any JSON object.
  std::optional<std::string> schema;
  /// Further ones for the template.
  jinja::Variables variables;
  /// Such as "high". "none" switches reasoning off, and any other on, unless `variables` say.
  std::string reasoningEffort;
};

class Conversation {
public:
  /// `imageSettings` must outlive it, and is null if the model takes no images.
  explicit Conversation(std::shared_ptr<const ChatTemplates> templates,
                        const image::Settings *imageSettings = nullptr);
  /// With a template of its own, which is probed now.
  Conversation(std::string_view templateSource, Tokenizer tokenizer);

  /// These fail, and change nothing, if what they are given makes no sense.
  void configure(ChatSettings given);
  void add(Message message);
  /// To the latest message, which must be the assistant's.
  void addCall(Call call);
  const std::vector<Message> &messages() const { return history; }

  /// The prompt for the assistant's next reply.
  EncodedPrompt prompt() const;
  std::vector<int32_t> encode() const { return prompt().ids; }
  /// Of that reply.
  std::shared_ptr<const Syntax> syntax() const;
  const ChatSettings &settings() const { return chosen; }

  /// Forgets the oldest turns, but never the latest, until the prompt fits. Returns how many.
  size_t trim(size_t maxTokens);

  const image::Settings *imageSettings = nullptr;

private:
  struct Rendering {
    MarkedText prompt;
    Images images;
    std::shared_ptr<const Syntax> syntax;
  };

  const Conventions &conventionsOf(const ChatTemplates::Entry &entry) const;
  Rendering render(std::vector<Message> shown) const;

  std::shared_ptr<const ChatTemplates> templates;
  ChatSettings chosen;
  std::vector<Message> history;
  /// For a template whose conventions may depend on the chosen variables.
  mutable std::map<const ChatTemplates::Entry *, Conventions> ownConventions;
  /// From the latest rendering, until something changes.
  mutable std::shared_ptr<const Syntax> knownSyntax;
};

} // namespace ingot::reply
