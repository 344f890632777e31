#include "runner/terminal/Command.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Terminal.h"

#include <iostream>

using namespace ingot::runner;

constexpr Program Runner = {.name = "ingot-run",
                            .summary = "Runs a model that `ingot export` made.",
                            .examples = "Examples:\n"
                                        "  ingot-run model.so \"What is a compiler?\"\n"
                                        "  ingot-run model.so -t 0 -i \"Once upon a time\"\n"
                                        "  ingot-run model.so -m chat"};

int main(int argc, char **argv) {
  ingot::guardFiles("error: ");
  const std::optional<std::string> failure = failureOf([&] {
    if (const auto command = parseCommand(Runner, argc, argv, std::cout))
      runCommand(*openModel(command->common.modelPath, command->common), *command);
  });
  if (!failure)
    return 0;
  ingot::tell("error: " + *failure);
  return Refused;
}
