// `ingot completion`: scripts for bash and zsh, made from the flags that the programs really have.
#include "compiler/tools/Commands.h"
#include "runner/FrontendFlags.h"
#include "runner/serve/Server.h"
#include "runner/terminal/Command.h"

namespace ingot::tools {
namespace {

using CLI::detail::join;

/// What follows the function `_ingot_words`, which takes the program, its command, and the word
/// before the one that is being typed and that word itself.
constexpr const char *Bash = R"(_ingot() {
  local current=${COMP_WORDS[COMP_CWORD]} command= word
  ((COMP_CWORD < 2)) || command=${COMP_WORDS[1]}
  COMPREPLY=()
  for word in $(_ingot_words "${COMP_WORDS[0]##*/}" "$command" "${COMP_WORDS[COMP_CWORD - 1]}" "$current"); do
    [[ $word != "$current"* ]] || COMPREPLY+=("$word")
  done
}
complete -o default -F _ingot ingot ingot-run ingot-run-mpi ingot-serve
)";
constexpr const char *Zsh = R"(_ingot() {
  local command=
  ((CURRENT < 3)) || command=$words[2]
  compadd -- $(_ingot_words "${words[1]:t}" "$command" "$words[CURRENT - 1]" "$words[CURRENT]") || _files
}
compdef _ingot ingot ingot-run ingot-run-mpi ingot-serve
# As a file of $fpath, this script is itself the function that is being called.
[[ $funcstack[1] != _ingot ]] || _ingot
)";

/// A case of `_ingot_words` for each flag that takes one of a few words, and then one for the
/// flags.
std::string casesOf(const std::string &pattern, const CLI::App &app) {
  std::string cases;
  for (const CLI::Option *option : app.get_options()) {
    // CLI11 describes such a flag as TEXT:{a,b,c}.
    std::string words = option->get_type_name();
    if (const size_t open = words.find('{'); open != std::string::npos) {
      words = words.substr(open + 1, words.size() - open - 2);
      std::ranges::replace(words, ',', ' ');
    } else {
      words = option->check_lname("quantize") ? "int8 int4 int4-quick int3" : "";
    }
    for (const std::string &name : CLI::detail::split(option->get_name(false, true), ','))
      if (!words.empty())
        cases += concat("  ", pattern, ":", name, ":*) echo ", words, " ;;\n");
  }
  return concat(cases, "  ", pattern, ":*:-*) echo ", join(runner::flagsOf(app), " "), " ;;\n");
}

std::string wordsFunction(const CLI::App &app) {
  std::string cases;
  std::vector<std::string> commands;
  for (const CLI::App *command : app.get_subcommands({}))
    cases += casesOf("ingot:" + commands.emplace_back(command->get_name()), *command);

  CLI::App run;
  runner::Command command;
  runner::addCommandFlags(run, command);
  CLI::App server;
  serve::ServerOptions options;
  serve::addServerFlags(server, options);
  for (CLI::App *program : {&run, &server})
    program->add_flag("-z,--tokenizer-path,--version");
  return concat(
      "_ingot_words() {\n  case $1:$2:$3:$4 in\n", cases, casesOf("ingot-run*", run),
      casesOf("ingot-serve:*", server), "  ingot::*) echo ", join(commands, " "),
      " --help --version ;;\n", "  ingot:completion:*) echo bash zsh ;;\n",
      "  ingot:remove:* | ingot:rm:*) ingot list 2>/dev/null | cut -d ' ' -f 1 ;;\n  esac\n}\n");
}

} // namespace

void addCompletionCommand(CLI::App &app) {
  CLI::App &command = *app.add_subcommand("completion", "Print a shell's script for completion");
  const CLI::Option *shell =
      command.add_option("shell", "bash or zsh")
          ->required()
          ->transform(CLI::IsMember({"bash", "zsh"}, CLI::ignore_case).description(""));
  command.footer(
      "Example:\n  ingot completion bash > ~/.local/share/bash-completion/completions/ingot");
  command.callback([shell, &app] {
    const bool isZsh = shell->as<std::string>() == "zsh";
    std::cout << (isZsh ? "#compdef ingot ingot-run ingot-run-mpi ingot-serve\n" : "")
              << wordsFunction(app) << (isZsh ? Zsh : Bash);
  });
}

} // namespace ingot::tools
