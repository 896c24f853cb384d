// What ops are made of. GPU code includes this too, so it needs nothing of the standard library.
#pragma once

#include <cstdint>

namespace convlet {

/// The geometry of a sliding window along one axis of an image.
struct WindowAxis {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;
  int pad_after = 0;

  /// The pixels from the window's first tap to its last.
  constexpr int extent() const { return (size - 1) * dilation + 1; }
  constexpr int padded(int input) const { return pad_before + input + pad_after; }
  constexpr int positions(int input) const { return (padded(input) - extent()) / stride + 1; }
  /// The input pixel under a tap. It is out of range where the tap lies on padding.
  constexpr int source(int position, int tap) const {
    return position * stride + tap * dilation - pad_before;
  }
  /// How many taps lie on the image. There is no dilation.
  constexpr int taps_inside(int position, int input) const {
    const int first = source(position, 0);
    return (first + size < input ? first + size : input) - (first > 0 ? first : 0);
  }
};

struct Window {
  WindowAxis y;
  WindowAxis x;

  constexpr int area() const { return y.size * x.size; }
  /// How many taps lie on an image of this size when the window is at a pixel of the result.
  constexpr int taps_inside(int row, int column, int height, int width) const {
    return y.taps_inside(row, height) * x.taps_inside(column, width);
  }
};

enum class Activation : std::uint8_t {
  relu,
  relu6,
  leaky_relu,
  gelu,
  silu,
  tanh,
  sigmoid,
  hardswish,
  hardsigmoid,
  elu
};

/// Whether the slope is computed from the output, so that training need not keep the input.
constexpr bool slope_uses_output(Activation kind) {
  return kind == Activation::relu || kind == Activation::relu6 || kind == Activation::tanh ||
         kind == Activation::sigmoid;
}

/// What changes from step to step. It lives in device memory, so a plan never has to change.
struct StepState {
  std::uint64_t seed = 0;
  std::uint32_t step = 0;          // the training step, or the pass of MC dropout
  std::uint32_t first_sample = 0;  // the place in its batch of the plan's first sample
  double learning_rate = 0;
  double mean_correction = 1;      // Adam's 1 − β₁ᵗ
  double variance_correction = 1;  // Adam's 1 − β₂ᵗ
};

}  // namespace convlet
