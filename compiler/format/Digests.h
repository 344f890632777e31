// The digests of an export's tensors, which let a message name the one that is damaged.
#pragma once

#include "compiler/format/Description.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/Digest.h"

#include <span>

namespace ingot {

/// TensorEntry::digest, from the digests of its panels.
uint64_t digestOfPanels(std::span<const uint64_t> panels);
/// The same, from the whole segment of weights.
uint64_t digestOf(const TensorEntry &tensor, std::string_view weights);

/// Reads all of the file. Fails, with the first of the entry's tensors that has changed if any has.
void verifyDigests(const ModelFile &file, const Entry &entry, const Description &description);

} // namespace ingot
