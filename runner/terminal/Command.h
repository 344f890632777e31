// The flags and modes that ingot-run and ingot-run-mpi share.
#pragma once

#include "runner/Failure.h"
#include "runner/terminal/Modes.h"

#include <iosfwd>

namespace CLI { // NOLINT(readability-identifier-naming)
class App;
} // namespace CLI

namespace ingot::runner {

struct Command {
  /// Empty if the model and the input are to decide, as with `ingot run`.
  std::string mode;
  /// The prompt, if it was given without a flag.
  std::optional<std::string> question;
  /// As `ingot run` does: piped text is part of the prompt, and without -m the mode is what suits.
  bool takesQuestion = false;
  FrontendOptions common;
  LogitsOptions logits;
  EmbedOptions embed;
  BenchOptions bench;
  uint32_t ignored = 0;
};

/// What --help says of a program, besides its flags.
struct Program {
  const char *name;
  const char *summary;
  const char *examples;
};

/// All but those that name the model and its tokenizer. The model must come first.
void addCommandFlags(CLI::App &app, Command &options);
/// Comes after parsing. Refuses flags that the mode would not read.
void completeCommand(const CLI::App &app, Command &command);

/// Nothing after --help or --version, which are answered on `help`.
std::optional<Command> parseCommand(const Program &program, int argc, char **argv,
                                    std::ostream &help);

void runCommand(const IngotModel &model, Command command);

} // namespace ingot::runner
