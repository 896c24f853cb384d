#include <cudnn.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/gpu/doubles/double.h"

using namespace gpu_double;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)

struct cudnnContext {
  void* stream = nullptr;
};
struct cudnnTensorStruct {
  int n = 0, c = 0, h = 0, w = 0;
  bool channels_last = true;

  int size() const { return n * c * h * w; }
  int at(int in, int ic, int ih, int iw) const {
    return channels_last ? ((in * h + ih) * w + iw) * c + ic : ((in * c + ic) * h + ih) * w + iw;
  }
  int channel_stride() const { return at(0, 1, 0, 0); }
};
struct cudnnFilterStruct : cudnnTensorStruct {};
struct cudnnConvolutionStruct {
  int pad_h = 0, pad_w = 0, stride_h = 0, stride_w = 0, dilation_h = 0, dilation_w = 0, groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace {

enum Direction { forward, backward_data, backward_filter };

struct Convolution {
  Direction direction;
  cudnnTensorStruct x, w, y;
  cudnnConvolutionStruct conv;
};

struct Algorithm {
  int number;
  bool deterministic;
  std::size_t workspace;
  int ticks;
};

cudnnStatus_t call(const char* function, const std::function<void()>& body) {
  if (fails(function)) return CUDNN_STATUS_EXECUTION_FAILED;
  body();
  return CUDNN_STATUS_SUCCESS;
}

template <class T>
cudnnStatus_t create(const char* function, T** handle) {
  return call(function, [&] {
    *handle = new T;
    count("handles");
  });
}

template <class T>
cudnnStatus_t destroy(T* handle) {
  count("handles", -1);
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

/// Fastest first. As in the real one, a gradient's only algorithm with no workspace adds
/// atomically.
std::vector<Algorithm> algorithms(const Convolution& c) {
  const auto positions = [](int size, int pad, int filter, int dilation, int stride) {
    return (size + 2 * pad - (filter - 1) * dilation - 1) / stride + 1;
  };
  require(c.x.channels_last == c.w.channels_last && c.x.channels_last == c.y.channels_last &&
              c.x.n == c.y.n && c.w.n == c.y.c && c.w.c * c.conv.groups == c.x.c &&
              c.y.h == positions(c.x.h, c.conv.pad_h, c.w.h, c.conv.dilation_h, c.conv.stride_h) &&
              c.y.w == positions(c.x.w, c.conv.pad_w, c.w.w, c.conv.dilation_w, c.conv.stride_w),
          "descriptors that do not belong together");
  const std::size_t large =
      (in_probe() ? 0 : setting("workspace", 0) << 20) + 48L * c.x.size() + c.conv.math;
  if (c.direction == forward)
    return {{7, true, large, 2}, {1, true, large / 12, 6}, {0, true, 0, 10}};
  return {{0, false, 0, 1}, {5, true, large, 2}, {1, true, large / 12, 6}};
}

Algorithm find(const Convolution& c, int number) {
  const std::vector<Algorithm> all = algorithms(c);
  const auto found = std::ranges::find(all, number, &Algorithm::number);
  require(found != all.end(), "an algorithm that was listed as not supported");
  return *found;
}

template <class Entry>
cudnnStatus_t list(const char* function, const Convolution& c, int room, int* count,
                   Entry* entries) {
  require(room >= 8, "no room for every algorithm");
  return call(function, [&] {
    using Number = decltype(entries->algo);
    *count = 0;
    entries[(*count)++] = {
        Number(2), CUDNN_STATUS_NOT_SUPPORTED, 0, 0, CUDNN_DETERMINISTIC, c.conv.math, {}};
    // The memory is understated: only the function that is asked for it knows the math type.
    for (const Algorithm& algorithm : algorithms(c))
      entries[(*count)++] = {Number(algorithm.number),
                             CUDNN_STATUS_SUCCESS,
                             0,
                             algorithm.workspace / 2,
                             cudnnDeterminism_t(algorithm.deterministic),
                             c.conv.math,
                             {}};
  });
}

void convolve(const Convolution& c, const float* x, const float* w, const float* y, float* result) {
  const bool tf32 = c.conv.math != CUDNN_FMA_MATH && setting("sm", 86) >= 80;
  const auto product = [&](float a, float b) { return tf32 ? to_tf32(a) * to_tf32(b) : a * b; };
  std::vector<double> sums((c.direction == forward         ? c.y
                            : c.direction == backward_data ? c.x
                                                           : c.w)
                               .size());
  const int x_stride = c.x.channel_stride(), w_stride = c.w.channel_stride();
  for (int pixel = 0; pixel < c.y.n * c.y.h * c.y.w; ++pixel)
    for (int tap = 0; tap < c.w.h * c.w.w; ++tap) {
      const int ih =
          pixel / c.y.w % c.y.h * c.conv.stride_h - c.conv.pad_h + tap / c.w.w * c.conv.dilation_h;
      const int iw =
          pixel % c.y.w * c.conv.stride_w - c.conv.pad_w + tap % c.w.w * c.conv.dilation_w;
      if (ih < 0 || ih >= c.x.h || iw < 0 || iw >= c.x.w) continue;
      for (int o = 0; o < c.y.c; ++o) {
        const int ix = c.x.at(pixel / c.y.w / c.y.h, o / (c.y.c / c.conv.groups) * c.w.c, ih, iw);
        const int iy = c.y.at(pixel / (c.y.h * c.y.w), o, 0, pixel % (c.y.h * c.y.w));
        const int iweight = c.w.at(o, 0, 0, tap);
        for (int i = 0, xi = ix, wi = iweight; i < c.w.c; ++i, xi += x_stride, wi += w_stride)
          if (c.direction == forward)
            sums[iy] += product(x[xi], w[wi]);
          else if (c.direction == backward_data)
            sums[xi] += product(y[iy], w[wi]);
          else
            sums[wi] += product(y[iy], x[xi]);
      }
    }
  std::ranges::copy(sums, result);
  if (setting("cudnn_fault", 0) == 3) result[0] += 1;
}

cudnnStatus_t run(const char* function, cudnnHandle_t handle, const Convolution& c, int number,
                  const void* alpha, const void* beta, const void* x, const void* w, const void* y,
                  void* result, void* workspace, std::size_t workspace_bytes) {
  if (setting("cudnn_fault", 0) == 2) std::this_thread::sleep_for(std::chrono::minutes(10));
  if (setting("cudnn_fault", 0) == 4) {
    std::fputs("Could not load library cudnn_cnn_infer64_8.dll. Error code 1455\n", stderr);
    std::abort();
  }
  const Algorithm algorithm = find(c, number);
  require(algorithm.deterministic, "an algorithm that is not deterministic");
  require(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0,
          "scales other than 1 and 0");
  require(workspace_bytes >= algorithm.workspace, "too little workspace");
  if (workspace_bytes > 0) require_on_device(workspace, workspace_bytes);
  require_on_device(x, sizeof(float) * c.x.size());
  require_on_device(w, sizeof(float) * c.w.size());
  require_on_device(y, sizeof(float) * c.y.size());
  if (!in_probe() && c.direction == forward && number == setting("bad_algorithm", -1))
    return CUDNN_STATUS_EXECUTION_FAILED;
  return call(function, [&] {
    enqueue(
        handle->stream,
        [=] {
          if (workspace_bytes > 0)
            std::memset(workspace, 0xFF, std::min<std::size_t>(workspace_bytes, 1 << 20));
          convolve(c, static_cast<const float*>(x), static_cast<const float*>(w),
                   static_cast<const float*>(y), static_cast<float*>(result));
          if (in_probe()) return;
          float& first = *static_cast<float*>(result);
          if (number == setting("wrong_algorithm", -1) && first != 0) first += 0.1F;
          static long runs = 0;
          if (c.direction == forward && number == setting("crash_algorithm", -1) &&
              runs++ >= setting("crash_after", 0))
            crash();
        },
        algorithm.ticks + (c.x.channels_last ? setting("nhwc", 0) : 0));
  });
}

}  // namespace

using Tensor = cudnnTensorDescriptor_t;
using Filter = cudnnFilterDescriptor_t;
using Conv = cudnnConvolutionDescriptor_t;

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int* value) {
  require(setting("cudnn_fault", 0) != 1, "a part of cuDNN is broken");
  const long version = setting("cudnn", 91900);
  return call(__func__, [&] {
    *value = (type == MAJOR_VERSION   ? version / 10000
              : type == MINOR_VERSION ? version / 100
                                      : version) %
             100;
  });
}
std::size_t cudnnGetCudartVersion() { return 1000 * setting("built_for", setting("cublas", 13)); }
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) {
  return "CUDNN_STATUS_EXECUTION_FAILED";
}
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  if (setting("cudnn", 91900) >= 91100 && setting("sm", 86) < 75)
    return CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH;
  return create(__func__, handle);
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return destroy(handle); }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return call(__func__, [&] { handle->stream = stream; });
}

cudnnStatus_t cudnnCreateTensorDescriptor(Tensor* tensor) { return create(__func__, tensor); }
cudnnStatus_t cudnnCreateFilterDescriptor(Filter* filter) { return create(__func__, filter); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(Conv* conv) { return create(__func__, conv); }
cudnnStatus_t cudnnDestroyTensorDescriptor(Tensor tensor) { return destroy(tensor); }
cudnnStatus_t cudnnDestroyFilterDescriptor(Filter filter) { return destroy(filter); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(Conv conv) { return destroy(conv); }

cudnnStatus_t cudnnSetTensor4dDescriptor(Tensor tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  require(format != CUDNN_TENSOR_NCHW_VECT_C && type == CUDNN_DATA_FLOAT,
          "a format that this double lacks");
  return call(__func__, [&] { *tensor = {n, c, h, w, format == CUDNN_TENSOR_NHWC}; });
}
cudnnStatus_t cudnnSetFilter4dDescriptor(Filter filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  require(format != CUDNN_TENSOR_NCHW_VECT_C && type == CUDNN_DATA_FLOAT,
          "a format that this double lacks");
  return call(__func__, [&] { *filter = {{k, c, h, w, format == CUDNN_TENSOR_NHWC}}; });
}
cudnnStatus_t cudnnSetConvolution2dDescriptor(Conv conv, int pad_h, int pad_w, int u, int v,
                                              int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t mode, cudnnDataType_t type) {
  require(mode == CUDNN_CROSS_CORRELATION && type == CUDNN_DATA_FLOAT,
          "a mode that this double lacks");
  return call(__func__, [&] { *conv = {pad_h, pad_w, u, v, dilation_h, dilation_w}; });
}
cudnnStatus_t cudnnSetConvolutionGroupCount(Conv conv, int groups) {
  return call(__func__, [&] { conv->groups = groups; });
}
cudnnStatus_t cudnnSetConvolutionMathType(Conv conv, cudnnMathType_t math) {
  return call(__func__, [&] { conv->math = math; });
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t /*handle*/, Tensor x, Filter w,
                                                     Conv conv, Tensor y, int room, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* entries) {
  return list(__func__, {forward, *x, *w, *y, *conv}, room, count, entries);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t /*handle*/, Filter w, Tensor dy, Conv conv, Tensor dx, int room, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* entries) {
  return list(__func__, {backward_data, *dx, *w, *dy, *conv}, room, count, entries);
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t /*handle*/, Tensor x, Tensor dy, Conv conv, Filter dw, int room, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* entries) {
  return list(__func__, {backward_filter, *x, *dw, *dy, *conv}, room, count, entries);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t /*handle*/, Tensor x, Filter w,
                                                      Conv conv, Tensor y,
                                                      cudnnConvolutionFwdAlgo_t algorithm,
                                                      std::size_t* bytes) {
  return call(__func__, [&] { *bytes = find({forward, *x, *w, *y, *conv}, algorithm).workspace; });
}
cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t /*handle*/, Filter w,
                                                           Tensor dy, Conv conv, Tensor dx,
                                                           cudnnConvolutionBwdDataAlgo_t algorithm,
                                                           std::size_t* bytes) {
  return call(__func__, [&] {
    *bytes = find({backward_data, *dx, *w, *dy, *conv}, algorithm).workspace;
  });
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t /*handle*/, Tensor x, Tensor dy, Conv conv, Filter dw,
    cudnnConvolutionBwdFilterAlgo_t algorithm, std::size_t* bytes) {
  return call(__func__, [&] {
    *bytes = find({backward_filter, *x, *dw, *dy, *conv}, algorithm).workspace;
  });
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, Tensor x_shape,
                                      const void* x, Filter w_shape, const void* w, Conv conv,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      std::size_t bytes, const void* beta, Tensor y_shape,
                                      void* y) {
  return run(__func__, handle, {forward, *x_shape, *w_shape, *y_shape, *conv}, algorithm, alpha,
             beta, x, w, y, y, workspace, bytes);
}
cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, Filter w_shape,
                                           const void* w, Tensor y_shape, const void* dy, Conv conv,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           std::size_t bytes, const void* beta, Tensor x_shape,
                                           void* dx) {
  return run(__func__, handle, {backward_data, *x_shape, *w_shape, *y_shape, *conv}, algorithm,
             alpha, beta, dx, w, dy, dx, workspace, bytes);
}
cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha,
                                             Tensor x_shape, const void* x, Tensor y_shape,
                                             const void* dy, Conv conv,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void* workspace, std::size_t bytes, const void* beta,
                                             Filter w_shape, void* dw) {
  return run(__func__, handle, {backward_filter, *x_shape, *w_shape, *y_shape, *conv}, algorithm,
             alpha, beta, x, dw, dy, dw, workspace, bytes);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)
