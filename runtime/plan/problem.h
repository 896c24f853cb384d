#pragma once

#include <string>
#include <variant>
#include <vector>

#include "convlet/core/op.h"

namespace convlet {

/// A neighbouring op that is fused into an op's kernel.
struct Fused {
  /// In the order that they run. The gradient of a max-pool is a prologue: input 0 is then the
  /// pooled gradient. The others are the epilogue, and the problem's outputs are those of its last
  /// op. An activation's gradient is a prologue of batch norm's gradients only: they compute the
  /// activation's input from x, so the norm's weight and bias are added to their inputs.
  std::variant<op::MaxPoolGrad, op::ActivateGrad, op::BatchNorm, op::MaxPool, op::Activate> op;
  /// The index in Problem::inputs of its second input. Its first is the fused result.
  std::size_t first_input = 0;
};

/// What a device is asked to find a kernel for: one op, and the neighbours fused with it.
struct Problem {
  Op op;
  Types inputs{};
  Types outputs{};
  std::vector<Fused> fused{};  // at most one of each kind, in the variant's order
  /// The weights stay the same from run to run, so a kernel may pack them once.
  bool constant_weights = false;
  /// Outside training, an image's result must not depend on the size of its batch.
  bool in_training = false;
  bool is_strip = false;  // part of a chain, so one thread runs it
  /// The gradient that a fused max-pool gets comes from a batch norm, and so has no zeros.
  bool has_dense_gradient = false;
  /// For a strip: where its lines begin in the whole output, and how many lines that has.
  int first_line = 0;
  int whole_height = 0;

  // These are inlined, so that the CPU's instruction sets share no code.
  template <class Kind>
  [[gnu::always_inline]] const Fused* entry() const {
    for (const Fused& neighbour : fused)
      if (std::holds_alternative<Kind>(neighbour.op)) return &neighbour;
    return nullptr;
  }
  /// The fused op of this kind, or null.
  template <class Kind>
  [[gnu::always_inline]] const Kind* find() const {
    const Fused* found = entry<Kind>();
    return found != nullptr ? std::get_if<Kind>(&found->op) : nullptr;
  }
  template <class... Kinds>
  [[gnu::always_inline]] bool fuses_at_most() const {
    return (std::size_t{0} + ... + (entry<Kinds>() != nullptr ? 1 : 0)) == fused.size();
  }
  /// For a convolution or a dense layer: whether the op itself has a third input.
  [[gnu::always_inline]] bool has_bias() const {
    return (fused.empty() ? inputs.size() : fused[0].first_input) == 3;
  }
};

/// "conv+maxpool+relu"
std::string name(const Problem& problem);

/// The arithmetic of the plain algorithm, with a multiply-add as two. A memory-bound op counts one
/// for each element. A kernel may do less, by skipping zeros or unused pixels.
double flops(const Problem& problem);

}  // namespace convlet
