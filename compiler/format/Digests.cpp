#include "compiler/format/Digests.h"

#include "runtime/support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace ingot {

uint64_t digestOf(std::string_view bytes) {
  return llvm::xxh3_64bits(llvm::arrayRefFromStringRef(bytes));
}

uint64_t digestOfPanels(std::span<const uint64_t> panels) {
  return digestOf({reinterpret_cast<const char *>(panels.data()), panels.size_bytes()});
}

uint64_t digestOf(const TensorEntry &tensor, std::string_view weights) {
  std::vector<uint64_t> panels(tensor.panels);
  for (size_t panel = 0; panel < panels.size(); ++panel)
    panels[panel] =
        digestOf(weights.substr(tensor.offset + panel * tensor.stride, tensor.panelBytes));
  return digestOfPanels(panels);
}

void verifyDigests(const ModelFile &file, const Description &description) {
  for (const TensorEntry &tensor : description.tensors)
    if (digestOf(tensor, file.weights()) != tensor.digest)
      fail(file.name(), " is damaged: the tensor ", tensor.name, " has changed since the export");

  // Some exports of format 1 have only the digests of their tensors.
  const IngotExtent checksum = file.manifest().checksum;
  if (checksum.size == 0)
    return;
  const std::string_view bytes = file.file().bytes();
  const uint64_t actual = digestOf(bytes.substr(0, checksum.offset));
  if (bytes.substr(checksum.offset) !=
      std::string_view(reinterpret_cast<const char *>(&actual), sizeof actual))
    fail(file.name(), " is damaged: something besides its tensors has changed since the export");
}

} // namespace ingot
