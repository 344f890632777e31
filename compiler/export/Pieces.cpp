#include "compiler/export/Pieces.h"

#include "llvm/Support/Parallel.h"

#include <algorithm>
#include <span>

namespace ingot {
namespace {

/// Large aligned writes let the page cache use huge pages, which a runner maps many times faster.
constexpr uint64_t SlabBytes = uint64_t{32} << 20;

void fill(std::span<const Piece> pieces, char *slab, uint64_t slabOffset) {
  // No exception may cross LLVM's frames.
  std::vector<std::exception_ptr> failures(pieces.size());
  llvm::parallelFor(0, pieces.size(), [&](size_t number) {
    try {
      pieces[number].fill(slab + (pieces[number].offset - slabOffset));
    } catch (...) {
      failures[number] = std::current_exception();
    }
  });
  for (const std::exception_ptr &failure : failures)
    if (failure)
      std::rethrow_exception(failure);
}

} // namespace

void writePieces(std::vector<Piece> pieces, const OutputFile &file, uint64_t base,
                 const std::function<void(uint64_t bytes)> &onWritten) {
  std::ranges::sort(pieces, {}, &Piece::offset);
  // The last piece of a slab may reach into the next, and then stays here for that.
  std::string slab;
  auto next = pieces.begin();
  for (uint64_t offset = 0; next != pieces.end() || !slab.empty(); offset += SlabBytes) {
    const auto end = std::ranges::lower_bound(pieces, offset + SlabBytes, {}, &Piece::offset);
    if (next != end)
      slab.resize(end[-1].offset + end[-1].bytes - offset);
    fill({next, end}, slab.data(), offset);
    file.write(base + offset, std::string_view(slab).substr(0, SlabBytes));
    onWritten(std::min(slab.size(), SlabBytes));
    slab.erase(0, SlabBytes);
    next = end;
  }
}

} // namespace ingot
