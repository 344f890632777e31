#pragma once

#include "compiler/checkpoint/StoredArray.h"

namespace ingot {

bool isSafetensors(std::string_view bytes);

StoredArrays readSafetensors(const SharedFile &file);

} // namespace ingot
