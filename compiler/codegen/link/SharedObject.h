#pragma once

#include "runtime/include/ingot_abi.h"

#include <string>
#include <vector>

namespace ingot {

/// The start of a model's file: its code and tables. The weights never pass through the linker,
/// whose relocations reach only 2 GiB: the last segment is linked a few bytes long, and then made
/// to cover what is written after the image.
class SharedObject {
public:
  /// A huge page, so that the kernel may map the weights with them.
  static constexpr uint64_t WeightsAlignment = uint64_t{2} << 20;

  /// Links the objects of the kernels and of the stage table, in this process.
  explicit SharedObject(const std::vector<std::string> &objects);

  /// Where the weights start in the file.
  uint64_t weightsOffset() const;
  /// Sets the manifest's `machine`, stores it, and stretches the last segment over its `weights`.
  void complete(IngotModelManifest manifest);

  const std::string &bytes() const { return image; }

private:
  std::string image;
};

} // namespace ingot
