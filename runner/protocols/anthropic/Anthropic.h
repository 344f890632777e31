// The parts of Anthropic's Messages API.
#pragma once

#include "runner/protocols/Endpoint.h"
#include "runner/request/ChatRequest.h"

namespace ingot::serve {

/// Reads `system`, `messages`, the tools and the settings of thinking. Throws Refusal.
ChatRequest readMessagesRequest(Fields &fields, const JsonBody &body);

/// Without `showsThinking`, its blocks are there but empty.
std::unique_ptr<Response> makeBlocksResponse(const Completion &completion,
                                             const ServedModel &served, Output &out,
                                             bool showsThinking);

} // namespace ingot::serve
