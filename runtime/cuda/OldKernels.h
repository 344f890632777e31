#pragma once

#include <optional>
#include <string>

namespace ingot::cuda {

/// Older exports with an int8 KV cache store each code straight from the register of a float, whose
/// low byte it is. ptxas turns that into a conversion of the float's value, so their cubins are
/// wrong. This gives PTX that takes the byte out first, or nothing if `ptx` has no such store.
std::optional<std::string> withByteStoresMended(std::string_view ptx);

} // namespace ingot::cuda
