#include "runtime/cuda/OldKernels.h"

#include "runtime/support/Error.h"

namespace ingot::cuda {

std::optional<std::string> withByteStoresMended(std::string_view ptx) {
  constexpr std::string_view Store = "st.global.b8";
  std::string mended;
  size_t copied = 0;
  for (size_t at = ptx.find(Store); at != std::string_view::npos; at = ptx.find(Store, at + 1)) {
    // As in `st.global.b8 [%rd102], %r4;`
    const size_t end = ptx.find(';', at);
    const size_t source = ptx.rfind(' ', end) + 1;
    const size_t kernel = ptx.rfind(".entry", at);
    if (end == std::string_view::npos || kernel == std::string_view::npos || source < at)
      break;
    const std::string_view name = ptx.substr(source, end - source);
    const std::string_view body = ptx.substr(kernel, ptx.find(".entry", at) - kernel);
    if (body.find(concat("add.rn.f32 \t", name, ",")) == std::string_view::npos)
      continue;
    mended += concat(ptx.substr(copied, at - copied), "{ .reg .b16 low; cvt.u16.u32 low, ", name,
                     "; ", ptx.substr(at, source - at), "low; }");
    copied = end + 1;
  }
  return copied == 0 ? std::nullopt : std::optional(mended.append(ptx.substr(copied)));
}

} // namespace ingot::cuda
