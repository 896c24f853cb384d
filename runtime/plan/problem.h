#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/op.h"
#include "runtime/graph/tensor_type.h"

namespace convlet {

/// What a device is asked to find a kernel for: one op, and the neighbours fused with it.
struct Problem {
  Op op;
  std::vector<TensorType> inputs{};
  std::vector<TensorType> outputs{};

  /// Before the op. Input 0 is then the pooled gradient, and the argmax are the last input.
  std::optional<op::MaxPoolGrad> unpool{};
  /// A batch norm with fixed statistics, after a convolution. Its mean, variance, weight and bias
  /// are then the last four inputs.
  bool normalized = false;
  /// After that. The outputs are then the pool's.
  std::optional<op::MaxPool> pool{};
  /// Last of all, on output 0.
  std::optional<op::Activate> activation{};

  bool fused() const { return unpool || normalized || pool || activation; }
  /// For a convolution or a dense layer. The bias is input 2.
  bool has_bias() const { return !unpool && inputs.size() % 4 == 3; }
};

/// "conv+maxpool+relu"
std::string name(const Problem& problem);

/// The arithmetic of the plain algorithm, a multiply-add counting as two. For ops that memory
/// bounds it is one for each element. A kernel may do less, by skipping zeros or unused pixels.
double flops(const Problem& problem);

}  // namespace convlet
