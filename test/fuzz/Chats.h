// The fuzz targets for chats. Each reads its input or refuses it with an ingot::Error.
#pragma once

#include <string_view>

namespace ingot::fuzz {

/// What a model writes, in the format that its length picks. Nothing may be refused.
void readReply(std::string_view text);
/// The body of a request to either route for chats, as far as its prompt and the form of its reply.
void readChatRequest(std::string_view body);

} // namespace ingot::fuzz
