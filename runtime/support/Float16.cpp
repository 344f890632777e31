#include "runtime/support/Float16.h"

#include <cstring>

namespace ingot {
namespace {

template <float (*Widen)(uint16_t)>
void widenAll(const char *source, size_t count, float *target) {
  for (size_t i = 0; i < count; ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, source + i * sizeof bits, sizeof bits);
    target[i] = Widen(bits);
  }
}

template <uint16_t (*Narrow)(float)>
void narrowAll(const float *source, size_t count, char *target) {
  for (size_t i = 0; i < count; ++i) {
    const uint16_t bits = Narrow(source[i]);
    std::memcpy(target + i * sizeof bits, &bits, sizeof bits);
  }
}

} // namespace

void widen(FloatType type, const void *source, size_t count, float *target) {
  if (type == FloatType::F32)
    std::memcpy(target, source, count * sizeof(float));
  else if (type == FloatType::F16)
    widenAll<widenF16>(static_cast<const char *>(source), count, target);
  else
    widenAll<widenBf16>(static_cast<const char *>(source), count, target);
}

void narrow(FloatType type, const float *source, size_t count, void *target) {
  if (type == FloatType::F32)
    std::memcpy(target, source, count * sizeof(float));
  else if (type == FloatType::F16)
    narrowAll<narrowToF16>(source, count, static_cast<char *>(target));
  else
    narrowAll<narrowToBf16>(source, count, static_cast<char *>(target));
}

} // namespace ingot
