// The few dozen functions of NVIDIA's that Convlet calls, declared here so that a build needs none
// of their headers, and loaded at run time so that the program links none of their libraries.
// tests/gpu/contract_test.cpp holds every declaration and constant against the real ones.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace convlet::cuda {

using Handle = void*;  // to anything opaque
using DevicePointer = unsigned long long;

// X(symbol, parameter types...). Each returns a status, which is 0 for success. The driver's are
// the oldest symbols that will do, so that old drivers have them.
#define CONVLET_DRIVER_FUNCTIONS(X)                                                               \
  X(cuInit, unsigned)                                                                             \
  X(cuDriverGetVersion, int*)                                                                     \
  X(cuGetErrorName, int, const char**)                                                            \
  X(cuDeviceGetCount, int*)                                                                       \
  X(cuDeviceGet, int*, int)                                                                       \
  X(cuDeviceGetName, char*, int, int)                                                             \
  X(cuDeviceGetAttribute, int*, int, int)                                                         \
  X(cuDevicePrimaryCtxRetain, Handle*, int)                                                       \
  X(cuCtxGetCurrent, Handle*)                                                                     \
  X(cuCtxSetCurrent, Handle)                                                                      \
  X(cuMemGetInfo_v2, std::size_t*, std::size_t*)                                                  \
  X(cuMemAlloc_v2, DevicePointer*, std::size_t)                                                   \
  X(cuMemFree_v2, DevicePointer)                                                                  \
  X(cuMemAllocHost_v2, void**, std::size_t)                                                       \
  X(cuMemFreeHost, void*)                                                                         \
  X(cuMemsetD8Async, DevicePointer, unsigned char, std::size_t, Handle)                           \
  X(cuMemcpyHtoDAsync_v2, DevicePointer, const void*, std::size_t, Handle)                        \
  X(cuMemcpyDtoHAsync_v2, void*, DevicePointer, std::size_t, Handle)                              \
  X(cuStreamCreate, Handle*, unsigned)                                                            \
  X(cuStreamDestroy_v2, Handle)                                                                   \
  X(cuStreamSynchronize, Handle)                                                                  \
  X(cuEventCreate, Handle*, unsigned)                                                             \
  X(cuEventDestroy_v2, Handle)                                                                    \
  X(cuEventRecord, Handle, Handle)                                                                \
  X(cuEventElapsedTime, float*, Handle, Handle)                                                   \
  X(cuEventSynchronize, Handle)                                                                   \
  X(cuModuleLoadData, Handle*, const void*)                                                       \
  X(cuModuleUnload, Handle)                                                                       \
  X(cuModuleGetFunction, Handle*, Handle, const char*)                                            \
  X(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    Handle, void**, void**)

// A driver older than 470 lacks some of these, and steps are then launched kernel by kernel.
#define CONVLET_GRAPH_FUNCTIONS(X)                                    \
  X(cuStreamBeginCapture_v2, Handle, int)                             \
  X(cuStreamEndCapture, Handle, Handle*)                              \
  X(cuGraphInstantiateWithFlags, Handle*, Handle, unsigned long long) \
  X(cuGraphLaunch, Handle, Handle)                                    \
  X(cuGraphDestroy, Handle)                                           \
  X(cuGraphExecDestroy, Handle)

#define CONVLET_CUBLAS_FUNCTIONS(X)                                                   \
  X(cublasGetProperty, int, int*)                                                     \
  X(cublasCreate_v2, Handle*)                                                         \
  X(cublasDestroy_v2, Handle)                                                         \
  X(cublasSetStream_v2, Handle, Handle)                                               \
  X(cublasSetWorkspace_v2, Handle, void*, std::size_t)                                \
  X(cublasSetMathMode, Handle, int)                                                   \
  X(cublasSgemm_v2, Handle, int, int, int, int, int, const float*, const float*, int, \
    const float*, int, const float*, float*, int)

// The three directions of convolution have the same signatures, with the tensors in other roles.
#define CONVLET_CUDNN_DIRECTION(X, Name)                                                           \
  X(cudnnGetConvolution##Name##Algorithm_v7, Handle, Handle, Handle, Handle, Handle, int, int*,    \
    CudnnAlgorithm*)                                                                               \
  X(cudnnGetConvolution##Name##WorkspaceSize, Handle, Handle, Handle, Handle, Handle, int,         \
    std::size_t*)                                                                                  \
  X(cudnnConvolution##Name, Handle, const void*, Handle, const void*, Handle, const void*, Handle, \
    int, void*, std::size_t, const void*, Handle, void*)

#define CONVLET_CUDNN_FUNCTIONS(X)                                                   \
  X(cudnnGetProperty, int, int*)                                                     \
  X(cudnnCreate, Handle*)                                                            \
  X(cudnnDestroy, Handle)                                                            \
  X(cudnnSetStream, Handle, Handle)                                                  \
  X(cudnnCreateTensorDescriptor, Handle*)                                            \
  X(cudnnSetTensor4dDescriptor, Handle, int, int, int, int, int, int)                \
  X(cudnnDestroyTensorDescriptor, Handle)                                            \
  X(cudnnCreateFilterDescriptor, Handle*)                                            \
  X(cudnnSetFilter4dDescriptor, Handle, int, int, int, int, int, int)                \
  X(cudnnDestroyFilterDescriptor, Handle)                                            \
  X(cudnnCreateConvolutionDescriptor, Handle*)                                       \
  X(cudnnSetConvolution2dDescriptor, Handle, int, int, int, int, int, int, int, int) \
  X(cudnnSetConvolutionGroupCount, Handle, int)                                      \
  X(cudnnSetConvolutionMathType, Handle, int)                                        \
  X(cudnnDestroyConvolutionDescriptor, Handle)                                       \
  CONVLET_CUDNN_DIRECTION(X, Forward)                                                \
  CONVLET_CUDNN_DIRECTION(X, BackwardData)                                           \
  CONVLET_CUDNN_DIRECTION(X, BackwardFilter)

/// cudnnConvolutionFwdAlgoPerf_t, and its two backward twins.
struct CudnnAlgorithm {
  int algorithm;
  int status;
  float time;
  std::size_t memory;
  int determinism;
  int math_type;
  int reserved[3];
};

// X(our name, NVIDIA's, value)
#define CONVLET_CONSTANTS(X)                                            \
  X(error_out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2)                   \
  X(attribute_processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(attribute_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)  \
  X(attribute_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)  \
  X(stream_non_blocking, CU_STREAM_NON_BLOCKING, 1)                     \
  X(event_disable_timing, CU_EVENT_DISABLE_TIMING, 2)                   \
  X(capture_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                 \
  X(property_major, MAJOR_VERSION, 0)                                   \
  X(property_minor, MINOR_VERSION, 1)                                   \
  X(property_patch, PATCH_LEVEL, 2)                                     \
  X(cublas_as_is, CUBLAS_OP_N, 0)                                       \
  X(cublas_transposed, CUBLAS_OP_T, 1)                                  \
  X(cublas_default_math, CUBLAS_DEFAULT_MATH, 0)                        \
  X(cublas_tf32_math, CUBLAS_TF32_TENSOR_OP_MATH, 3)                    \
  X(cudnn_float, CUDNN_DATA_FLOAT, 0)                                   \
  X(cudnn_channels_first, CUDNN_TENSOR_NCHW, 0)                         \
  X(cudnn_channels_last, CUDNN_TENSOR_NHWC, 1)                          \
  X(cudnn_cross_correlation, CUDNN_CROSS_CORRELATION, 1)                \
  X(cudnn_deterministic, CUDNN_DETERMINISTIC, 1)                        \
  X(cudnn_default_math, CUDNN_DEFAULT_MATH, 0)                          \
  X(cudnn_half_math, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION, 2)          \
  X(cudnn_fma_math, CUDNN_FMA_MATH, 3)

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CONVLET_CONSTANT(name, theirs, value) constexpr int name = value;
CONVLET_CONSTANTS(CONVLET_CONSTANT)

[[noreturn]] void throw_failed_call(std::string_view function, int status, const char* status_name);

/// A library's function. Calling it throws DeviceError unless it succeeds.
template <class... Parameters>
struct Function {
  const char* name;
  int (*unchecked)(Parameters...) = nullptr;
  const char* (*status_name)(int) = nullptr;  // may give null

  void operator()(Parameters... arguments) const {
    if (const int status = unchecked(arguments...); status != 0)
      throw_failed_call(name, status, status_name(status));
  }
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CONVLET_MEMBER(symbol, ...) Function<__VA_ARGS__> symbol{#symbol};

// Each load() throws DeviceError if the library or a function is missing.

struct Driver {
  static Driver load(const std::string& path);

  CONVLET_DRIVER_FUNCTIONS(CONVLET_MEMBER)
  CONVLET_GRAPH_FUNCTIONS(CONVLET_MEMBER)
  bool has_graphs = true;
  std::string path;
};

struct Cublas {
  static Cublas load(const std::string& path);

  CONVLET_CUBLAS_FUNCTIONS(CONVLET_MEMBER)
  std::string version;
};

struct Cudnn {
  static Cudnn load(const std::string& path);

  CONVLET_CUDNN_FUNCTIONS(CONVLET_MEMBER)
  std::string version;
  int cuda_major = 0;  // that it was built for
};

}  // namespace convlet::cuda
