#include "compiler/format/Digests.h"

#include "runtime/model/FileCheck.h"
#include "runtime/support/Error.h"

namespace ingot {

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

void verifyDigests(const ModelFile &file, const Entry &entry, const Description &description) {
  for (const TensorEntry &tensor : description.tensors)
    if (digestOf(tensor, entry.weights) != tensor.digest)
      fail(file.name(), " is damaged: the tensor ", tensor.name, " has changed since the export");
  checkWholeFile(file);
}

} // namespace ingot
