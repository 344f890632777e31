// What shows that an export has not changed since it was written. All are XXH3-64, which catches
// accidents and not malice.
#pragma once

#include "compiler/format/Description.h"
#include "runtime/model/ModelFile.h"

#include <span>

namespace ingot {

uint64_t digestOf(std::string_view bytes);
/// TensorEntry::digest, from the digests of its panels.
uint64_t digestOfPanels(std::span<const uint64_t> panels);
/// The same, from the whole segment of weights.
uint64_t digestOf(const TensorEntry &tensor, std::string_view weights);

/// Reads all of the file. Fails, with the first tensor that has changed if any has.
void verifyDigests(const ModelFile &file, const Description &description);

} // namespace ingot
