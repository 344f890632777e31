// OpenBLAS starts a spinning thread for each core as it is loaded. So it is loaded only by the
// commands that need it, and told to start none: eager shares out the work itself.
#include "compiler/eager/Blas.h"

#include "runtime/support/Error.h"

#include <cblas.h>
#include <cstdlib>
#include <dlfcn.h>

namespace ingot::eager {
namespace {

struct Library {
  Library() {
    setenv("OPENBLAS_NUM_THREADS", "1", /*replace=*/1);
    void *handle = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!handle)
      fail("the eager model needs OpenBLAS: ", dlerror());
    gemm = reinterpret_cast<decltype(gemm)>(dlsym(handle, "cblas_sgemm"));
    gemv = reinterpret_cast<decltype(gemv)>(dlsym(handle, "cblas_sgemv"));
    trsm = reinterpret_cast<decltype(trsm)>(dlsym(handle, "cblas_strsm"));
    potrf = reinterpret_cast<decltype(potrf)>(dlsym(handle, "spotrf_"));
    if (!gemm || !gemv || !trsm || !potrf)
      fail("the eager model needs OpenBLAS with its C interface and LAPACK");
  }

  decltype(&cblas_sgemm) gemm;
  decltype(&cblas_sgemv) gemv;
  decltype(&cblas_strsm) trsm;
  void (*potrf)(const char *, const blasint *, float *, const blasint *, blasint *, size_t);
};

const Library &library() {
  static const Library loaded;
  return loaded;
}

CBLAS_TRANSPOSE orderOf(Strided matrix) { return matrix.isTransposed ? CblasTrans : CblasNoTrans; }

} // namespace

void loadBlas() { library(); }

void multiplyTransposed(const float *left, int64_t leftRows, const float *right, int64_t rightRows,
                        int64_t columns, float *product, int64_t productStride) {
  if (leftRows == 1)
    library().gemv(CblasRowMajor, CblasNoTrans, rightRows, columns, 1, right, columns, left, 1, 0,
                   product, 1);
  else
    library().gemm(CblasRowMajor, CblasNoTrans, CblasTrans, leftRows, rightRows, columns, 1, left,
                   columns, right, columns, 0, product, productStride);
}

void addProduct(Strided left, Strided right, int64_t rows, int64_t depth, int64_t columns,
                float *sum, int64_t sumStride) {
  library().gemm(CblasRowMajor, orderOf(left), orderOf(right), rows, columns, depth, 1, left.values,
                 left.stride, right.values, right.stride, 1, sum, sumStride);
}

void solveTriangular(Strided factor, float *right, int64_t columns) {
  library().trsm(CblasRowMajor, CblasLeft, CblasUpper, orderOf(factor), CblasNonUnit, factor.stride,
                 columns, 1, factor.values, factor.stride, right, columns);
}

void factorCholesky(float *matrix, int64_t size) {
  const auto length = static_cast<blasint>(size);
  blasint failure = 0;
  // LAPACK stores by columns, so its lower triangle is our upper one.
  library().potrf("L", &length, matrix, &length, &failure, 1);
  if (failure != 0)
    fail("calibration's statistics are not positive definite");
}

} // namespace ingot::eager
