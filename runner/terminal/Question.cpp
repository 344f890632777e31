#include "runner/terminal/Question.h"

#include "runner/Api.h"

namespace ingot::runner {
namespace {

std::optional<std::string> obstacleToChat(const IngotModel &model, const FrontendOptions &given) {
  // What the user names for a chat must work, or be refused.
  if (!(given.chatTemplatePath + given.toolsPath + given.templateVariables +
        given.systemPrompt.value_or(""))
           .empty() ||
      !given.imagePaths.empty())
    return std::nullopt;
  if (IngotChat *chat = nullptr; ingot_chat_create(&model, &chat) == INGOT_OK)
    ingot_chat_destroy(chat);
  else
    return ingot_last_error();
  if (const IngotModelInfo info = infoOf(model); !info.is_for_chat)
    return concat("the model has no chat template; if it is tuned for chats, give "
                  "--chat-template, or -m chat for the ",
                  info.assumed_chat_format, " format");
  return std::nullopt;
}

} // namespace

void runAsSuits(const IngotModel &model, FrontendOptions options, bool isTyped) {
  if (const IngotModelInfo info = infoOf(model); !info.generates)
    fail("this model writes no text; ",
         info.label_count == 0 ? "-m embed -f FILE -o FILE.npy gives the embedding of each line"
                               : "`ingot serve` gives its scores at /v1/classify and /v1/rerank");
  const std::optional<std::string> obstacle = obstacleToChat(model, options);
  if (!obstacle && options.prompt) {
    // The end of a piped line is no more a part of the question than that of a typed one.
    for (const char ending : {'\n', '\r'})
      if (!isTyped && options.prompt->ends_with(ending))
        options.prompt->pop_back();
    answer(model, options);
  } else if (!obstacle) {
    chat(model, options);
  } else if (options.prompt) {
    note("note: continuing the prompt as plain text, since ", *obstacle);
    generate(model, options);
  } else {
    fail("give a prompt to continue, since ", *obstacle);
  }
}

} // namespace ingot::runner
