#include <cublas_v2.h>

#include <algorithm>

#include "tests/gpu/doubles/double.h"

using namespace gpu_double;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)

struct cublasContext {
  void* stream = nullptr;
  void* workspace = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
};

namespace {

cublasStatus_t call(const char* function, const std::function<void()>& body) {
  if (fails(function)) return CUBLAS_STATUS_EXECUTION_FAILED;
  body();
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasGetProperty(libraryPropertyType type, int* value) {
  return call(__func__, [&] { *value = type == MAJOR_VERSION ? setting("cublas", 13) : 1; });
}
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return call(__func__, [&] {
    *handle = new cublasContext;
    count("handles");
  });
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  count("handles", -1);
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return call(__func__, [&] { *handle = {stream, nullptr, handle->math}; });
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  require_on_device(workspace, bytes);
  count("cublas_workspace", static_cast<long>(bytes));
  return call(__func__, [&] { handle->workspace = workspace; });
}
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) {
  return call(__func__, [&] { handle->math = math; });
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op,
                           int m, int n, int k, const float* alpha, const float* a, int lda,
                           const float* b, int ldb, const float* beta, float* c, int ldc) {
  require(handle->workspace != nullptr, "cuBLAS would allocate its own workspace");
  const auto check = [](const float* matrix, bool transposed, int rows, int columns, int leading) {
    if (transposed) std::swap(rows, columns);
    require(rows > 0 && columns > 0 && leading >= rows, "a matrix of the wrong shape");
    require_on_device(matrix,
                      sizeof(float) * (static_cast<std::size_t>(columns - 1) * leading + rows));
  };
  check(a, a_op == CUBLAS_OP_T, m, k, lda);
  check(b, b_op == CUBLAS_OP_T, k, n, ldb);
  check(c, false, m, n, ldc);
  const bool tf32 = handle->math == CUBLAS_TF32_TENSOR_OP_MATH;
  const auto product = [=, alpha = *alpha, beta = *beta] {
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < m; ++i) {
        double sum = 0;
        for (int l = 0; l < k; ++l) {
          const float left = a_op == CUBLAS_OP_T ? a[l + i * lda] : a[i + l * lda];
          const float right = b_op == CUBLAS_OP_T ? b[j + l * ldb] : b[l + j * ldb];
          sum += tf32 ? to_tf32(left) * to_tf32(right) : left * right;
        }
        c[i + j * ldc] = static_cast<float>(alpha * sum) + (beta != 0 ? beta * c[i + j * ldc] : 0);
      }
  };
  return call(__func__, [&] { enqueue(handle->stream, product, 20); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)
