#include "runner/Failure.h"
#include "runner/serve/Server.h"
#include "runtime/support/Terminal.h"

using namespace ingot;

int main(int argc, char **argv) {
  guardFiles("error: ");
  const std::optional<std::string> failure = runner::failureOf([&] {
    if (const auto options = serve::parseServerFlags(argc, argv))
      serve::serveModels(*options);
  });
  if (failure)
    tell("error: " + *failure);
  return failure ? runner::Refused : 0;
}
