// The arguments of a call that is handed back. They are what a model wrote, so they may be cut off,
// or no JSON at all.
#pragma once

#include "runtime/reply/Messages.h"

namespace ingot::reply {

/// What is not JSON stays text.
jinja::Value argumentsOf(const Call &call);

/// Always an object. One that was cut off is closed, so {"a": [1, "b gives {"a": [1, "b"]}.
/// Anything else becomes the text of the member "arguments".
jinja::Value argumentsAsObject(const Call &call);

} // namespace ingot::reply
