// The fuzzer's targets for what arrives over HTTP.
#pragma once

#include <string_view>

namespace ingot {

/// Compiles the schema and writes a random reply, which must never be stuck and must be JSON.
void useSchema(std::string_view schema);
/// The first line is an allowed origin, the second a request's Host and the rest its Origin.
void useOrigins(std::string_view lines);

} // namespace ingot
