// Reads a chat's turns and commands.
#include "runner/terminal/Conversation.h"
#include "runner/terminal/InterruptTrap.h"
#include "runner/terminal/LineReader.h"
#include "runner/terminal/Prompt.h"
#include "runner/terminal/Reply.h"
#include "runner/terminal/Settings.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Spelling.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace ingot::runner {
namespace {

constexpr const char *Help =
    "/clear           forget the conversation, but not the system prompt\n"
    "/system TEXT     set the system prompt; without TEXT, show it\n"
    "/image FILE      show the model a picture with the next turn\n"
    "/retry           answer the latest turn again\n"
    "/set NAME VALUE  change a setting, as in /set temperature 0.2\n"
    "/show            show the model and the settings\n"
    "/model NAME      go on with another model; without NAME, show this one\n"
    "/save FILE       write the conversation as JSON\n"
    "/load FILE       go on from a saved conversation\n"
    "/help            show this\n"
    "/exit, /bye      leave, as Ctrl-D does\n"
    "Ctrl-C stops a reply. A pasted block is one turn. \\/word sends /word.";
const std::vector<std::string> Commands = {"/bye",  "/clear", "/exit",  "/help",  "/image",
                                           "/load", "/model", "/quit",  "/retry", "/save",
                                           "/set",  "/show",  "/system"};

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

bool isGoodbye(const std::string &line) {
  const std::string text = lowerCase(trimmed(line));
  return text == "/bye" || text == "/exit" || text == "/quit";
}

/// A slash and a word. A path such as "/etc/hosts", or a comment of C, is none.
bool isCommand(const std::string &word) {
  return word.starts_with('/') && word.find_first_of("/.*", 1) == std::string::npos;
}

/// Without the backslash that keeps its first word from being a command.
std::string unescaped(const std::string &line) {
  return line.starts_with('\\') && isCommand(split(line.substr(1)).first) ? line.substr(1) : line;
}

/// As a shell would take it: without quotes around it, and with the home folder for "~".
std::string pathIn(const std::string &command, std::string text) {
  if (text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\''))
    text = text.substr(1, text.size() - 2);
  if (text.empty())
    fail(command, " needs the name of a file");
  const char *home = std::getenv("HOME");
  return home && text.starts_with("~/") ? home + text.substr(1) : text;
}

/// A model, and the conversation with it.
struct Partner {
  Partner(ModelHandle opened, const IngotModel *given, FrontendOptions chosen)
      : owned(std::move(opened)), model(given ? *given : *owned), options(std::move(chosen)),
        conversation(model, options) {}

  /// Null for the model that the chat began with.
  ModelHandle owned;
  const IngotModel &model;
  FrontendOptions options;
  Conversation conversation;
};

class Chat {
public:
  Chat(const IngotModel &model, const FrontendOptions &options)
      : options(options), partner(std::make_unique<Partner>(ModelHandle(nullptr, ingot_model_close),
                                                            &model, options)) {}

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
          conversation().replace({partner->model, unescaped(*system)});
      });
    }
    if (firstTurn)
      attempt([&] { takeTurn(*firstTurn); });
    for (std::optional<std::string> line; (line = ask("User: ")) && !isGoodbye(*line);)
      attempt([&] {
        if (!obey(*line))
          takeTurn(unescaped(*line));
      });
    conversation().reportProfile();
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

  Conversation &conversation() { return partner->conversation; }

  /// Returns whether the line was a command.
  bool obey(const std::string &line) {
    const auto [word, rest] = split(line);
    if (!isCommand(word))
      return false;
    const Transcript &transcript = conversation().transcript();
    if (word == "/system") {
      setSystemPrompt(rest);
    } else if (word == "/set") {
      set(rest);
    } else if (word == "/show") {
      show();
    } else if (word == "/model" && rest.empty()) {
      note(modelName());
    } else if (word == "/model") {
      switchTo(pathIn(word, rest));
    } else if (word == "/image") {
      conversation().showImage(pathIn(word, rest));
      note("[the image goes with your next turn]");
    } else if (word == "/save") {
      transcript.save(pathIn(word, rest));
      note("[saved ", transcript.size(), " messages]");
    } else if (word == "/load") {
      conversation().replace(Transcript::load(partner->model, pathIn(word, rest)));
      note("[loaded ", conversation().transcript().size(), " messages]");
    } else if (word == "/help" || word == "/?") {
      note(Help);
    } else if (std::ranges::count(Commands, word) == 0) {
      const std::string hint = suggestion(word, Commands);
      fail("there is no command ", word, hint.empty() ? "; /help lists them." : hint,
           " To send it to the model, type \\", word);
    } else if (!rest.empty()) {
      fail(word, " takes nothing after it");
    } else if (word == "/clear") {
      conversation().replace(transcript.excerpt(0, 0));
      note("[cleared]");
    } else {
      conversation().takeBackReply();
      reply();
    }
    return true;
  }

  void setSystemPrompt(const std::string &text) {
    const Transcript &transcript = conversation().transcript();
    if (text.empty()) {
      note(transcript.systemPrompt().empty() ? "[no system prompt]" : transcript.systemPrompt());
      return;
    }
    conversation().replace(transcript.withSystemPrompt(text));
    note("[the system prompt is set]");
  }

  /// Ollama's `/set parameter NAME VALUE` and `/set system TEXT` work too.
  void set(const std::string &words) {
    const auto [name, value] = split(words);
    if (name == "parameter") {
      set(value);
    } else if (name == "system") {
      setSystemPrompt(value);
    } else {
      changeSetting(partner->options, name, value);
      conversation().resample();
      note("[", name, " is ", value, "]");
    }
  }

  std::string modelName() const {
    const std::string &path = partner->options.modelPath;
    return path.empty() ? "the one on the command line"
                        : std::filesystem::path(path).stem().string();
  }

  void show() {
    const Transcript &transcript = conversation().transcript();
    note("model           ", modelName(), "\ncontext         ", conversation().positions(),
         "\nmessages        ", transcript.size(), "\n",
         describeSettings(partner->options, conversation().currentSampling()),
         transcript.systemPrompt().empty() ? "" : "\nsystem          " + transcript.systemPrompt());
  }

  /// The conversation and the settings go along. If anything fails, the model stays.
  void switchTo(const std::string &name) {
    FrontendOptions next = partner->options;
    next.modelPath = next.findModel ? next.findModel(name) : name;
    next.imagePaths.clear();
    // These flags were about the first model.
    next.variant = next.tokenizerPath = next.chatTemplatePath = next.promptCachePath = "";
    ModelHandle model = openModel(next.modelPath, next);
    const IngotModelInfo info = infoOf(*model);
    if (!info.generates)
      fail(name, " writes no text");
    if (!info.has_draft && next.speculate == INGOT_SPECULATE_DRAFT)
      next.speculate = INGOT_SPECULATE_AUTO;
    auto other = std::make_unique<Partner>(std::move(model), nullptr, std::move(next));
    other->conversation.replace(conversation().transcript().movedTo(other->model));
    partner = std::move(other);
    note("[the model is ", modelName(), "]");
  }

  void takeTurn(const std::string &line) {
    if (trimmed(line).empty())
      return;
    conversation().addTurn(line);
    reply();
  }

  /// After calls, it takes a line for each, and the model goes on from those results.
  void reply() {
    const char *label = input.isInteractive() ? "Assistant: " : "";
    for (std::vector<Call> calls; !(calls = conversation().reply(label, true)).empty();) {
      for (const Call &call : calls) {
        const std::optional<std::string> result = ask(concat("Result of ", call.name, ": "));
        if (!result)
          return;
        conversation().addResult(call, *result);
      }
    }
  }

  const FrontendOptions &options;
  std::unique_ptr<Partner> partner;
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
