// The flags and modes that ingot-run and ingot-run-mpi share.
#pragma once

#include "runner/Modes.h"

#include <functional>
#include <iosfwd>

namespace ingot::runner {

/// The exit status of any refusal or failure.
constexpr int Refused = 2;

struct Command {
  std::string modelPath;
  std::string mode = "generate";
  FrontendOptions common;
  LogitsOptions logits;
  BenchOptions bench;
  uint32_t ignored = 0;
};

/// What --help says of a program, besides its flags.
struct Program {
  const char *name;
  const char *summary;
  const char *examples;
};

/// Nothing after --help or --version, which are answered on `help`.
std::optional<Command> parseCommand(const Program &program, int argc, char **argv,
                                    std::ostream &help);

void runCommand(const IngotModel &model, const Command &command);

/// Calls `work`, and returns the message for the user if it fails.
std::optional<std::string> failureOf(const std::function<void()> &work);

} // namespace ingot::runner
