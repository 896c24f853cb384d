#pragma once

#include "runtime/cuda/provider.h"

namespace convlet::cuda {

/// A convolution as cuDNN wants it described. Making one needs no GPU.
struct CudnnDescriptors {
  CudnnDescriptors(const Cudnn& api, const ConvProblem& problem, int layout, int math_type);

  Owned x, w, y, conv;
};

}  // namespace convlet::cuda
