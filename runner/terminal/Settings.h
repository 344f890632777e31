// The settings of sampling, as a chat's /set changes them and its /show prints them.
#pragma once

#include "runner/Frontend.h"

namespace ingot::runner {

/// `name` is a flag's without its dashes, or Ollama's. Fails, and changes nothing, if the name is
/// unknown or the value does not fit.
void changeSetting(FrontendOptions &options, std::string name, const std::string &value);

/// A line for each, of what `sampling` has made of the options.
std::string describeSettings(const FrontendOptions &options, const IngotRequestOptions &sampling);

} // namespace ingot::runner
