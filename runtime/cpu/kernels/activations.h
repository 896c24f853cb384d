// Each activation and its slope, on packets.
#pragma once

#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "runtime/cpu/kernels/kernel.h"

namespace convlet::cpu::CONVLET_ISA {

/// 2ˣ, accurate to 3 ulp, with x clamped to [−126, 126]. Eigen's exp() takes twice as long, because
/// it handles every x.
inline Packet bounded_exp2(Packet x) {
  using Integers = std::int32_t __attribute__((vector_size(sizeof(Packet))));
  constexpr float rounder = 0x1.8p23F + 127;  // adding it leaves the exponent in the low bits
  x = Bounds{-126, 126}(x);
  const Packet shifted = x + rounder;
  const Packet r = x - (shifted - rounder), r2 = r * r;
  const Packet high = r * 0.00132647238F + 0.00967151299F;
  const Packet middle = r * 0.0555073358F + 0.240222424F;
  return ((high * r2 + middle) * r2 + (r * 0.693147004F + 1.0F)) * Packet(Integers(shifted) << 23);
}

inline Packet bounded_exp(Packet x) { return bounded_exp2(x * std::numbers::log2e_v<float>); }

inline Packet sigmoid(Packet x) {
  return reciprocal(1.0F + bounded_exp2(x * -std::numbers::log2e_v<float>));
}

inline Packet hardsigmoid(Packet x) { return Bounds{0, 6}(x + 3.0F) * (1.0F / 6); }

inline Packet normal_cdf(Packet x) {
  return 0.5F + 0.5F * Eigen::internal::perf<Packet>(x * (1 / std::numbers::sqrt2_v<float>));
}

inline Packet normal_density(Packet x) {
  return bounded_exp(-0.5F * x * x) *
         (std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>);
}

// The activations that usually follow batch norm, and so are fused with it. backward(dy, x) is the
// gradient of the input.

struct Identity {
  Packet operator()(Packet x) const { return x; }
  static Packet backward(Packet dy, Packet /*x*/) { return dy; }
};
/// relu or relu6, whose backward() may be given the output too.
struct Rectifier : Bounds {
  Packet backward(Packet dy, Packet x) const { return ((x > 0) & (x < high)) ? dy : broadcast(0); }
};
struct Silu {
  Packet operator()(Packet x) const { return x * sigmoid(x); }
  static Packet backward(Packet dy, Packet x) {
    const Packet s = sigmoid(x);
    return dy * s * (1.0F + x * (1.0F - s));
  }
};
struct Hardswish {
  Packet operator()(Packet x) const { return x * hardsigmoid(x); }
  static Packet backward(Packet dy, Packet x) {
    return x <= -3 ? broadcast(0) : x < 3 ? dy * (x * (1.0F / 3) + 0.5F) : dy;
  }
};

/// If `op` is one of the activations above, calls work() with it and returns true.
inline bool with_activation(const op::Activate* op, const auto& work) {
  if (op == nullptr) return work(Identity{}), true;
  switch (op->kind) {
    case Activation::relu:
    case Activation::relu6: return work(Rectifier{Bounds::of(op->kind)}), true;
    case Activation::silu: return work(Silu{}), true;
    case Activation::hardswish: return work(Hardswish{}), true;
    default: return false;
  }
}

}  // namespace convlet::cpu::CONVLET_ISA
