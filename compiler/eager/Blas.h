#pragma once

#include <cstdint>

namespace ingot::eager {

/// `product[r * productStride + n] = sum over k of left[r][k] * right[n][k]`, on the calling
/// thread.
void multiplyTransposed(const float *left, int64_t leftRows, const float *right, int64_t rightRows,
                        int64_t columns, float *product, int64_t productStride);

/// Must come first, and before other threads start. Fails if OpenBLAS is not installed.
void loadBlas();

} // namespace ingot::eager
