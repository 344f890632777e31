// Reads a chat's turns and commands.
#include "runner/terminal/Conversation.h"
#include "runner/terminal/InterruptTrap.h"
#include "runner/terminal/LineReader.h"
#include "runner/terminal/Prompt.h"
#include "runner/terminal/Reply.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Spelling.h"
#include "runtime/support/Text.h"

namespace ingot::runner {
namespace {

constexpr const char *Help = "/clear         forget the conversation, but not the system prompt\n"
                             "/system TEXT   set the system prompt; without TEXT, show it\n"
                             "/retry         answer the latest turn again\n"
                             "/save FILE     write the conversation as JSON\n"
                             "/load FILE     go on from a saved conversation\n"
                             "/help          show this\n"
                             "/bye           leave, as Ctrl-D does\n"
                             "Ctrl-C stops a reply. A pasted block is one turn.";
const std::vector<std::string> Commands = {"/bye",   "/clear", "/help",  "/load",
                                           "/retry", "/save",  "/system"};

std::string trimmed(std::string text) {
  constexpr const char *Blanks = " \t\n";
  text.erase(text.find_last_not_of(Blanks) + 1);
  return text.erase(0, text.find_first_not_of(Blanks));
}

/// A line's first word, in lower case, and the rest.
std::pair<std::string, std::string> split(const std::string &line) {
  const std::string text = trimmed(line);
  const size_t end = std::min(text.find_first_of(" \t\n"), text.size());
  return {lowerCase(text.substr(0, end)), trimmed(text.substr(end))};
}

bool isGoodbye(const std::string &line) { return lowerCase(trimmed(line)) == "/bye"; }

/// As a shell would take it: without quotes around it, and with the home folder for "~".
std::string pathIn(const std::string &command, std::string text) {
  if (text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\''))
    text = text.substr(1, text.size() - 2);
  if (text.empty())
    fail(command, " needs the name of a file");
  const char *home = std::getenv("HOME");
  return home && text.starts_with("~/") ? home + text.substr(1) : text;
}

class Chat {
public:
  Chat(const IngotModel &model, const FrontendOptions &options)
      : model(model), options(options), conversation(model, options) {}

  void run() {
    const std::optional<std::string> firstTurn = givenPrompt(options);
    if (input.isInteractive())
      note("/help lists the commands");
    if (!options.systemPrompt && !firstTurn && input.isInteractive()) {
      const std::optional<std::string> system = ask("Enter system prompt (optional): ");
      if (!system || isGoodbye(*system))
        return;
      attempt([&] {
        if (!obey(*system))
          conversation.replace({model, *system});
      });
    }
    if (firstTurn)
      attempt([&] { takeTurn(*firstTurn); });
    for (std::optional<std::string> line; (line = ask("User: ")) && !isGoodbye(*line);)
      attempt([&] {
        if (!obey(*line))
          takeTurn(*line);
      });
    conversation.reportProfile();
  }

private:
  /// A person can try something else, so on a terminal a refusal does not cost the conversation.
  void attempt(const std::function<void()> &work) try { work(); } catch (const Error &error) {
    if (!input.isInteractive() || changedInput())
      throw;
    note("[", error.what(), "]");
  }

  /// On a terminal Ctrl-C only discards the line; while a pipe is awaited, it ends the program.
  std::optional<std::string> ask(const std::string &prompt) {
    std::optional<InterruptTrap> trap;
    if (input.isInteractive())
      trap.emplace();
    return input.read(prompt);
  }

  /// Returns whether the line was a command. Any other that starts with a slash, such as a path, is
  /// a turn.
  bool obey(const std::string &line) {
    const auto [word, rest] = split(line);
    if (!word.starts_with('/'))
      return false;
    const Transcript &transcript = conversation.transcript();
    if (word == "/help" && rest.empty()) {
      note(Help);
    } else if (word == "/clear" && rest.empty()) {
      conversation.replace(transcript.excerpt(0, 0));
      note("[cleared]");
    } else if (word == "/system" && rest.empty()) {
      note(transcript.systemPrompt().empty() ? "[no system prompt]" : transcript.systemPrompt());
    } else if (word == "/system") {
      conversation.replace(transcript.withSystemPrompt(rest));
      note("[the system prompt is set]");
    } else if (word == "/retry" && rest.empty()) {
      conversation.takeBackReply();
      reply();
    } else if (word == "/save") {
      transcript.save(pathIn(word, rest));
      note("[saved ", transcript.size(), " messages]");
    } else if (word == "/load") {
      conversation.replace(Transcript::load(model, pathIn(word, rest)));
      note("[loaded ", conversation.transcript().size(), " messages]");
    } else if (const std::string hint = suggestion(word, Commands);
               input.isInteractive() && !hint.empty()) {
      fail("there is no command ", word, hint);
    } else {
      return false;
    }
    return true;
  }

  void takeTurn(const std::string &line) {
    if (trimmed(line).empty())
      return;
    conversation.addTurn(line);
    reply();
  }

  /// After calls, it takes a line for each, and the model goes on from those results.
  void reply() {
    const char *label = input.isInteractive() ? "Assistant: " : "";
    for (std::vector<Call> calls; !(calls = conversation.reply(label, true)).empty();) {
      for (const Call &call : calls) {
        const std::optional<std::string> result = ask(concat("Result of ", call.name, ": "));
        if (!result)
          return;
        conversation.addResult(call, *result);
      }
    }
  }

  const IngotModel &model;
  const FrontendOptions &options;
  Conversation conversation;
  LineReader input;
};

} // namespace

void chat(const IngotModel &model, const FrontendOptions &options) { Chat(model, options).run(); }

void answer(const IngotModel &model, const FrontendOptions &options) {
  Conversation conversation(model, options);
  conversation.addTurn(promptText(options));
  conversation.reply("", /*canBeStopped=*/false);
  conversation.reportProfile();
}

} // namespace ingot::runner
