#pragma once

#include "runner/Frontend.h"

namespace ingot::runner {

/// Answers the prompt, or continues it if the model is not made for chats, or opens a chat if there
/// is none. Unless it `isTyped`, all of the prompt was piped.
void runAsSuits(const IngotModel &model, FrontendOptions options, bool isTyped);

} // namespace ingot::runner
