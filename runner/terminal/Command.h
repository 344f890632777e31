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
  std::string modelPath;
  std::string mode = "generate";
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

/// All but those that name the model and its tokenizer.
void addCommandFlags(CLI::App &app, Command &options);
/// Comes after parsing. Refuses flags that the mode would not read.
void completeCommand(Command &command);

/// Nothing after --help or --version, which are answered on `help`.
std::optional<Command> parseCommand(const Program &program, int argc, char **argv,
                                    std::ostream &help);

void runCommand(const IngotModel &model, const Command &command);

} // namespace ingot::runner
