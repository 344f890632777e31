// The parts of OpenAI's protocol, with vLLM's additions to it.
#pragma once

#include "runner/protocols/Endpoint.h"

namespace ingot::serve {

ReadCompletion readTextCompletion, readChatCompletion, readResponses;
ReadTexts readEmbeddings, readRerank, readClassify;

/// For /v1/completions and /v1/chat/completions. `streamsUsage` adds an event with the usage.
std::unique_ptr<Response> makeChoicesResponse(const Completion &completion,
                                              const ServedModel &served, Output &out,
                                              bool streamsUsage);
/// For /v1/responses. `repeated` are the members of JSON in which it repeats the request.
std::unique_ptr<Response> makeItemsResponse(const Completion &completion, const ServedModel &served,
                                            Output &out, std::string_view repeated);

} // namespace ingot::serve
