#include "runner/Command.h"

#include <iostream>

using namespace ingot::runner;

int main(int argc, char **argv) {
  const std::optional<std::string> failure = failureOf([&] {
    if (const auto command = parseCommand("ingot-run", "Runs a model that `ingot export` made.",
                                          argc, argv, std::cout))
      runCommand(*openModel(command->modelPath, command->common), *command);
  });
  if (!failure)
    return 0;
  std::cerr << "error: " << *failure << '\n';
  return Refused;
}
