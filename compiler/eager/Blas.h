#pragma once

#include <cstdint>

namespace ingot::eager {

/// `product[r * productStride + n] = sum over k of left[r][k] * right[n][k]`, on the calling
/// thread.
void multiplyTransposed(const float *left, int64_t leftRows, const float *right, int64_t rightRows,
                        int64_t columns, float *product, int64_t productStride);

struct Strided {
  const float *values;
  int64_t stride; ///< From row to row, as they are stored.
  bool isTransposed = false;
};

/// `sum[r * sumStride + n] += sum over k of left[r][k] * right[k][n]`, on the calling thread.
void addProduct(Strided left, Strided right, int64_t rows, int64_t depth, int64_t columns,
                float *sum, int64_t sumStride);

/// Replaces the upper triangle of a matrix H by the R with `H = R^T R`, on the calling thread.
/// Fails unless H is positive definite.
void factorCholesky(float *matrix, int64_t size);

/// Replaces `right` by the x with `factor * x = right`, on the calling thread. `factor` is square,
/// and is stored as an upper triangle.
void solveTriangular(Strided factor, float *right, int64_t columns);

/// Must come first, and before other threads start. Fails if OpenBLAS is not installed.
void loadBlas();

} // namespace ingot::eager
