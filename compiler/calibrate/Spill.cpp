#include "compiler/calibrate/Spill.h"

#include "runtime/support/Error.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace ingot::calibration {
namespace {

[[noreturn]] void refuse(const std::string &reason) {
  fail("cannot keep calibration's statistics in a temporary file (see TMPDIR): ", reason);
}

} // namespace

Spill::Spill() {
  llvm::SmallString<128> path;
  if (const auto error = llvm::sys::fs::createTemporaryFile("ingot", "", descriptor, path))
    refuse(error.message());
  unlink(path.c_str());
}

Spill::~Spill() {
  for (const std::span<const uint16_t> mapping : mappings)
    munmap(const_cast<uint16_t *>(mapping.data()), mapping.size_bytes());
  close(descriptor);
}

std::span<const uint16_t> Spill::keep(std::span<const uint16_t> values) {
  if (values.empty())
    return {};
  // A full disk fails a write, where a store to a mapping would raise a signal.
  llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/false, /*unbuffered=*/true);
  file.seek(end);
  file.write(reinterpret_cast<const char *>(values.data()), values.size_bytes());
  if (const std::error_code error = file.error()) {
    file.clear_error();
    refuse(error.message());
  }
  void *address = mmap(nullptr, values.size_bytes(), PROT_READ, MAP_SHARED, descriptor,
                       static_cast<off_t>(end));
  if (address == MAP_FAILED)
    refuse(std::strerror(errno));
  end += llvm::alignTo(values.size_bytes(), getpagesize());
  return mappings.emplace_back(static_cast<const uint16_t *>(address), values.size());
}

} // namespace ingot::calibration
