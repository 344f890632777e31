#include "runner/LineReader.h"
#include "runner/Prompt.h"
#include "runner/Reply.h"
#include "runner/ReplyPrinter.h"

#include <algorithm>
#include <csignal>
#include <strings.h>

namespace ingot::runner {
namespace {

volatile std::sig_atomic_t interrupted = 0;

/// While it lives, Ctrl-C sets `interrupted` instead of ending the program.
class InterruptTrap {
public:
  InterruptTrap() {
    interrupted = 0;
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = 1; };
    action.sa_flags = SA_RESTART;
    sigaction(SIGINT, &action, &previous);
  }
  InterruptTrap(const InterruptTrap &) = delete;
  InterruptTrap &operator=(const InterruptTrap &) = delete;
  ~InterruptTrap() { sigaction(SIGINT, &previous, nullptr); }

private:
  struct sigaction previous{};
};

class Conversation {
public:
  Conversation(const IngotModel &model, const FrontendOptions &options)
      : model(model), options(options), tools(readJsonFile(options.toolsPath)),
        schema(readJsonFile(options.schemaPath)), messages(createChat()), session(model, options),
        sampling(samplingOf(model, options)), steps(stepLimit(options, session)),
        window(steps != 0 ? steps : session.info().max_positions) {}

  void run() {
    const std::optional<std::string> firstTurn = givenPrompt(options);
    if (const char *format = infoOf(model).assumed_chat_format)
      note("note: the model has no chat template; assuming the ", format,
           " format (--chat-template selects another)");
    announceSampling(options, sampling);
    std::optional<std::string> system = options.systemPrompt;
    if (!system && !firstTurn && input.isInteractive()) {
      system = ask("Enter system prompt (optional): ");
      if (!system || isGoodbye(*system))
        return;
    }
    systemPrompt = system.value_or("");
    if (!systemPrompt.empty())
      add("system", systemPrompt);
    if (firstTurn)
      takeTurn(*firstTurn);
    while (const std::optional<std::string> line = ask("User: ")) {
      if (isGoodbye(*line))
        break;
      takeTurn(*line);
    }
    session.reportProfile();
  }

private:
  static constexpr const char *Blanks = " \t";

  static bool isGoodbye(std::string line) {
    line.erase(line.find_last_not_of(Blanks) + 1);
    line.erase(0, line.find_first_not_of(Blanks));
    return strcasecmp(line.c_str(), "/bye") == 0;
  }

  /// On a terminal Ctrl-C only discards the line; while a pipe is awaited, it ends the program.
  std::optional<std::string> ask(const char *prompt) {
    std::optional<InterruptTrap> trap;
    if (input.isInteractive())
      trap.emplace();
    return input.read(prompt);
  }

  Handle<IngotChat> createChat() const {
    auto chat = create(ingot_chat_destroy, ingot_chat_create, &model);
    const IngotChatOptions given{.size = sizeof given,
                                 .tools = orNull(tools),
                                 .json_schema = orNull(schema),
                                 .template_variables = orNull(options.templateVariables)};
    check(ingot_chat_configure(chat.get(), &given));
    return chat;
  }

  void add(const char *role, std::string_view content) {
    check(ingot_chat_add(messages.get(), role, content.data(), content.size()));
  }

  static std::vector<int32_t> render(const IngotChat &chat) {
    return idsOf(create(ingot_tokens_destroy, ingot_chat_render, &chat));
  }

  /// The length of the prompt if every earlier turn were dropped.
  size_t lengthAlone(std::string_view line) const {
    const auto alone = createChat();
    if (!systemPrompt.empty())
      check(ingot_chat_add(alone.get(), "system", systemPrompt.data(), systemPrompt.size()));
    check(ingot_chat_add(alone.get(), "user", line.data(), line.size()));
    return render(*alone).size();
  }

  void takeTurn(const std::string &line) {
    if (line.find_first_not_of(Blanks) == std::string::npos)
      return;
    const size_t alone = lengthAlone(line);
    if (alone > window) {
      const std::string problem = concat("this turn needs ", alone, " tokens, but ",
                                         steps != 0 ? "-n allows " : "the context holds ", window);
      if (!input.isInteractive())
        fail(problem);
      note("[", problem, "]");
      return;
    }
    add("user", line);
    for (bool isDue = true; isDue;)
      isDue = readResults(reply(fittingPrompt(alone)));
  }

  /// Takes a line for each call. Returns whether the model has results to go on from.
  bool readResults(const std::vector<ReplyPrinter::Call> &calls) {
    for (const ReplyPrinter::Call &call : calls) {
      const std::optional<std::string> result = ask(concat("Result of ", call.name, ": ").c_str());
      if (!result)
        return false;
      const IngotMessage message{.size = sizeof message,
                                 .role = "tool",
                                 .content = result->data(),
                                 .content_size = result->size(),
                                 .call_id = call.id.c_str()};
      check(ingot_chat_add_message(messages.get(), &message));
    }
    return !calls.empty();
  }

  /// `alone` is the length of the latest turn by itself.
  std::vector<int32_t> fittingPrompt(size_t alone) {
    std::vector<int32_t> prompt = render(*messages);
    if (const size_t most = window - std::min(replyLimit(options), window / 4);
        prompt.size() > most) {
      // The turns that stay are computed again. Keeping half of what would fit leaves room for as
      // many new tokens, so over time each token is computed twice at most.
      dropTurns((std::min(alone, most) + most) / 2);
      prompt = render(*messages);
    }
    return prompt;
  }

  void dropTurns(size_t maxTokens) {
    size_t dropped = 0;
    check(ingot_chat_trim(messages.get(), maxTokens, &dropped));
    if (dropped != 0)
      note("[the context is full: dropped the oldest ",
           dropped == 1 ? "turn" : concat(dropped, " turns"), "]");
  }

  /// Adds it to the conversation, and returns its calls.
  std::vector<ReplyPrinter::Call> reply(std::span<const int32_t> prompt) {
    const auto grammar = create(ingot_grammar_destroy, ingot_grammar_from_chat, messages.get());
    sampling.grammar = grammar.get();
    sampling.max_new_tokens = std::min(replyLimit(options), newTokensWithin(steps, prompt.size()));
    const InterruptTrap trap;
    session.submit(prompt, sampling);
    ReplyPrinter printer(model, options, messages.get(), prompt);
    if (input.isInteractive())
      print("Assistant: ");
    const IngotEvent ending = session.finish([&](const IngotEvent &event) { printer.push(event); },
                                             [&] { return interrupted || printer.hasStopped(); });
    printer.finish();
    if (!printer.hasStopped())
      explain(ending);

    const IngotMessage message{.size = sizeof message,
                               .role = "assistant",
                               .content = printer.text.data(),
                               .content_size = printer.text.size(),
                               .reasoning = printer.reasoning.data(),
                               .reasoning_size = printer.reasoning.size()};
    check(ingot_chat_add_message(messages.get(), &message));
    for (const auto &[id, name, arguments] : printer.calls)
      check(ingot_chat_add_call(messages.get(), id.c_str(), name.c_str(), arguments.data(),
                                arguments.size()));
    return printer.calls;
  }

  void explain(const IngotEvent &ending) const {
    if (ending.kind == INGOT_EVENT_NONE)
      note("[interrupted]");
    else if (ending.position > window)
      note("[the reply was cut: the context is full]");
    else if (ending.finish_reason == INGOT_FINISH_LENGTH)
      note("[the reply was cut at ", sampling.max_new_tokens, " tokens; see --max-new-tokens]");
  }

  const IngotModel &model;
  const FrontendOptions &options;
  const std::string tools;
  const std::string schema;
  Handle<IngotChat> messages;
  Session session;
  IngotRequestOptions sampling;
  uint32_t steps;
  uint32_t window;
  std::string systemPrompt;
  LineReader input;
};

} // namespace

void chat(const IngotModel &model, const FrontendOptions &options) {
  Conversation(model, options).run();
}

} // namespace ingot::runner
