#include "runtime/reply/Conversation.h"

#include "runtime/reply/Continuation.h"
#include "runtime/reply/Probes.h"
#include "runtime/reply/Prompt.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Text.h"

namespace ingot::reply {
namespace {

bool isUser(const Message &message) { return message.role == "user"; }

std::vector<Message> withoutOldestTurns(const std::vector<Message> &messages, size_t count) {
  std::vector<Message> kept;
  size_t turn = 0;
  for (const Message &message : messages) {
    turn += static_cast<size_t>(isUser(message));
    if (turn == 0 || turn > count)
      kept.push_back(message);
  }
  return kept;
}

bool concernsCall(const Message &message) {
  return message.role == "tool" || !message.calls.empty();
}

/// Fails if the template would leave out the tools, a call or a result, or if the model's calls
/// could not be read.
void checkSupport(const Conventions &conventions, bool hasTools, bool hasCalls) {
  if (hasTools && !conventions.showsTools)
    failAs<Unsupported>(
        "the model's chat template has no place for tools (--chat-template selects another)");
  if (hasTools && conventions.format == nullptr)
    failAs<Unsupported>("the model writes its calls of tools in a format that Ingot cannot read");
  if (hasCalls && !conventions.showsResults)
    failAs<Unsupported>("the model's chat template has no place for calls of tools and their "
                        "results (--chat-template selects another)");
}

/// The chosen variables, and what the effort of reasoning means to this template.
jinja::Variables variablesOf(const ChatSettings &settings, const Conventions &conventions) {
  jinja::Variables variables = settings.variables;
  if (settings.reasoningEffort.empty())
    return variables;
  const bool reasons = settings.reasoningEffort != "none";
  if (reasons)
    variables.emplace("reasoning_effort", MarkedText(settings.reasoningEffort, Origin::Outsider));
  const char *reasoningSwitch = conventions.switchesByThinking ? "thinking" : "enable_thinking";
  if (!variables.contains(reasoningSwitch) && !variables.contains("enable_thinking"))
    variables.insert({{reasoningSwitch, reasons}, {"enable_thinking", reasons}});
  return variables;
}

} // namespace

Conversation::Conversation(std::shared_ptr<const ChatTemplates> templates,
                           const image::Settings *imageSettings)
    : imageSettings(imageSettings), templates(std::move(templates)) {}

Conversation::Conversation(std::string_view templateSource, Tokenizer tokenizer)
    : Conversation(
          std::make_shared<ChatTemplates>(ChatSources{templateSource}, std::move(tokenizer))) {}

void Conversation::configure(ChatSettings given) {
  for (const char *ours : {"messages", "tools", "add_generation_prompt", "bos_token", "eos_token"})
    if (given.variables.contains(ours))
      fail("the template's variable '", ours, "' cannot be set");
  if (!given.requiredTool.empty()) {
    if (findTool(given.tools, given.requiredTool) == nullptr)
      fail("the tool ", quote(given.requiredTool), " is required, but is not among the tools");
    if (given.choice == ToolChoice::None)
      fail("a tool is required, but calls are forbidden");
    given.choice = ToolChoice::Required;
    given.allowsOneCall = true;
  }
  if (given.choice == ToolChoice::Required && given.tools.empty())
    fail("a call is required, but there are no tools");
  // A grammar would hold the rest of the message to what is meant for all of it.
  if (given.continuesLast &&
      (given.schema || given.choice == ToolChoice::Required ||
       (given.choice == ToolChoice::Auto && std::ranges::any_of(given.tools, &Tool::isStrict))))
    fail("a message that is continued cannot be held to a schema, to a call or to a strict tool");
  chosen = std::move(given);
  ownConventions.clear();
  knownSyntax.reset();
}

void Conversation::add(Message message) {
  const std::string &role = message.role;
  if (role != "system" && role != "user" && role != "assistant" && role != "tool")
    fail("a message's role must be system, user, assistant or tool, not '", role, "'");
  if (role != "assistant" && !message.reasoning.empty())
    fail("only the assistant's messages have reasoning");
  if (role != "tool" && !message.callId.empty())
    fail("only a tool's messages have the id of a call");
  if (const size_t images = message.content.imageCount(); images != 0) {
    if (!mayShowImages(role))
      fail("only the user's and a tool's messages have images");
    if (images + countImages(history) > limits::MaxImages)
      fail("a conversation may have ", limits::MaxImages, " images at most");
  }
  // The message may come from a chat with another model.
  for (auto &[text, image] : message.content.parts)
    if (image && (imageSettings == nullptr || image->settings != *imageSettings))
      image = prepareImage(image->file, imageSettings);
  history.push_back(std::move(message));
  knownSyntax.reset();
}

void Conversation::addCall(Call call) {
  if (history.empty() || history.back().role != "assistant")
    fail("a call must follow a message of the assistant's");
  history.back().calls.push_back(std::move(call));
  history.back().source = {};
  knownSyntax.reset();
}

/// The template was probed without variables. Those for reasoning change no convention, but another
/// might select a format of calls, or be needed for any rendering at all.
const Conventions &Conversation::conventionsOf(const ChatTemplates::Entry &entry) const {
  const auto mayMatter = [&](const auto &variable) {
    const std::string &name = variable.first;
    return !name.ends_with("thinking") && name != "reasoning_effort" &&
           entry.chatTemplate.mentions(name);
  };
  if (std::ranges::none_of(chosen.variables, mayMatter))
    return entry.conventions;
  if (!ownConventions.contains(&entry))
    ownConventions[&entry] =
        findConventions(entry.chatTemplate, templates->tokenizer(), chosen.variables);
  return ownConventions[&entry];
}

Conversation::Rendering Conversation::render(std::vector<Message> shown) const {
  // A model that may call no tool is told of none.
  const std::vector<Tool> tools =
      chosen.choice == ToolChoice::None ? std::vector<Tool>() : chosen.tools;
  const bool hasCalls = std::ranges::any_of(shown, concernsCall);
  const bool needsToolTemplate =
      !tools.empty() || (hasCalls && !conventionsOf(templates->usual()).showsResults);
  const ChatTemplates::Entry &entry =
      needsToolTemplate ? templates->forTools() : templates->usual();
  const Conventions &conventions = conventionsOf(entry);
  checkSupport(conventions, !tools.empty(), hasCalls);

  jinja::Variables variables = variablesOf(chosen, conventions);
  // A template for tools takes it for granted that there is a list of them.
  if (&entry != &templates->usual())
    variables["tools"] = jinja::Value::list({});
  std::optional<std::string> begun;
  if (chosen.continuesLast) {
    begun = markLastMessage(shown);
    variables["add_generation_prompt"] = false;
  }
  Images images;
  MarkedText prompt =
      renderPrompt(entry.chatTemplate, conventions, std::move(shown), tools, variables, &images);
  if (begun)
    prompt = cutAtMark(prompt);

  const Tokenizer &tokenizer = templates->tokenizer();
  Syntax syntax = findSyntax(entry.chatTemplate, tokenizer, prompt, begun);
  if (const auto given = variables.find("enable_thinking"); given != variables.end())
    syntax.skipsReasoning = syntax.skipsReasoning || !given->second.truthy();
  if (!tools.empty())
    allowCalls(syntax, tokenizer, *conventions.format, tools);
  syntax.allowsOneCall = chosen.allowsOneCall;
  return {std::move(prompt), std::move(images), std::make_shared<Syntax>(std::move(syntax))};
}

EncodedPrompt Conversation::prompt() const {
  const Rendering rendering = render(history);
  knownSyntax = rendering.syntax;
  return encodeWithImages(rendering.prompt, rendering.images, templates->tokenizer());
}

std::shared_ptr<const Syntax> Conversation::syntax() const {
  if (!knownSyntax)
    knownSyntax = render(history).syntax;
  return knownSyntax;
}

size_t Conversation::trim(size_t maxTokens) {
  const size_t turns = std::ranges::count_if(history, isUser);
  const auto isTooLong = [&](size_t dropped) {
    const Rendering rest = render(withoutOldestTurns(history, dropped));
    return encodeWithImages(rest.prompt, rest.images, templates->tokenizer()).ids.size() >
           maxTokens;
  };
  // Each try renders the whole conversation, so the count is found by halving.
  size_t least = 0;
  for (size_t most = turns > 1 && isTooLong(0) ? turns - 1 : 0; least < most;) {
    const size_t middle = (least + most) / 2;
    if (isTooLong(middle))
      least = middle + 1;
    else
      most = middle;
  }
  history = withoutOldestTurns(history, least);
  knownSyntax.reset();
  return least;
}

} // namespace ingot::reply
