// What generate and chat share: a request made from the flags.
#pragma once

#include "runner/Api.h"

#include <cstdio>

namespace ingot::runner {

/// Each setting is the flag's, or else the model's, or else the program's.
IngotRequestOptions samplingOf(const IngotModel &model, const FrontendOptions &options);

/// Says what the user did not choose: the model's settings, and the seed if it matters.
void announceSampling(const FrontendOptions &options, const IngotRequestOptions &sampling);

/// The most new tokens, whatever the length of the prompt.
uint32_t replyLimit(const FrontendOptions &options);

/// The positions that -n allows, or 0 if the context is the tighter limit.
uint32_t stepLimit(const FrontendOptions &options, const Session &session);

/// As in llama2.c, the last of `steps` positions still yields a token.
uint32_t newTokensWithin(uint32_t steps, size_t promptTokens);

/// The JSON that a flag gives, as it is or in a file; empty if it gives none.
std::string readJson(const std::string &given);

} // namespace ingot::runner
