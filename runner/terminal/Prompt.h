#pragma once

#include "runner/Frontend.h"

namespace ingot::runner {

/// The text that -i or -f gives.
std::optional<std::string> givenPrompt(const FrontendOptions &options);

/// That or, failing it, what was piped to the standard input, or the program's own prompt.
std::string promptText(const FrontendOptions &options);

/// All that is piped in, an empty line, and then the given prompt; or whichever of them there is.
std::optional<std::string> pipedAndGivenPrompt(const FrontendOptions &options);

} // namespace ingot::runner
