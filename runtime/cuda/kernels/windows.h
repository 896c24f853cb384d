// Kernels that slide a window: pooling, and the copies that turn a convolution into a product.
// Gradients gather from the windows that cover a pixel. Scattering would need atomic additions,
// whose order, and so whose rounding, changes from run to run.
#pragma once

#include "convlet/core/op_parts.h"
#include "runtime/cuda/kernels/portable.h"

namespace convlet::cuda {

/// Pixels are counted through the whole batch, and taps through the window. −1 stands for none.
struct Sliding {
  Window window;
  Divisor x_height, x_width, y_height, y_width, window_width, stride_y, stride_x;

  /// The pixel of x under a tap when the window is at a pixel of y.
  constexpr int source(int y_pixel, int tap) const {
    const auto [line, column] = y_width.divide(y_pixel);
    const auto [image, row] = y_height.divide(line);
    const auto [ky, kx] = window_width.divide(tap);
    const int iy = window.y.source(row, ky);
    const int ix = window.x.source(column, kx);
    const bool inside = iy >= 0 && iy < x_height.value() && ix >= 0 && ix < x_width.value();
    return inside ? (image * x_height.value() + iy) * x_width.value() + ix : -1;
  }

  /// The pixel of y whose window has that tap on a pixel of x.
  constexpr int target(int x_pixel, int tap) const {
    const auto [line, column] = x_width.divide(x_pixel);
    const auto [image, row] = x_height.divide(line);
    const auto [ky, kx] = window_width.divide(tap);
    const int down = row - window.y.source(0, ky);
    const int across = column - window.x.source(0, kx);
    if (down < 0 || across < 0) return -1;
    const auto [oy, off_y] = stride_y.divide(down);
    const auto [ox, off_x] = stride_x.divide(across);
    const bool hit = off_y == 0 && off_x == 0 && oy < y_height.value() && ox < y_width.value();
    return hit ? (image * y_height.value() + oy) * y_width.value() + ox : -1;
  }

  /// What an average divides by at a pixel of y.
  constexpr float averaged_count(int y_pixel, bool count_padding) const {
    if (count_padding) return static_cast<float>(window.area());
    const auto [line, column] = y_width.divide(y_pixel);
    return static_cast<float>(window.taps_inside(y_height.divide(line).remainder, column,
                                                 x_height.value(), x_width.value()));
  }

  /// Calls visit(pixel of y, tap) for each window over a pixel of x. There is no dilation.
  template <class Visit>
  CONVLET_DEVICE void for_covering_windows(int x_pixel, const Visit& visit) const {
    const auto [line, column] = x_width.divide(x_pixel);
    const auto [image, row] = x_height.divide(line);
    const int down = row + window.y.pad_before;
    const int across = column + window.x.pad_before;
    const auto last = [](int position, int size) { return position < size ? position : size - 1; };
    for (int oy = last(stride_y.divide(down).quotient, y_height.value());
         oy >= 0 && down - oy * window.y.stride < window.y.size; --oy)
      for (int ox = last(stride_x.divide(across).quotient, y_width.value());
           ox >= 0 && across - ox * window.x.stride < window.x.size; --ox)
        visit((image * y_height.value() + oy) * y_width.value() + ox,
              (down - oy * window.y.stride) * window.x.size + across - ox * window.x.stride);
  }
};

/// A running maximum. The first of equal values is kept, and NaN counts as larger than any number.
struct Largest {
  float value = 0;
  int tap = -1;

  constexpr void meet(float other, int its_tap) {
    if (tap < 0 || (__builtin_isnan(value) == 0 && !(other <= value))) value = other, tap = its_tap;
  }
};

/// The gradient of one tap of a max-pool's window, or with no argmax, simply dy's.
constexpr float through_pool(const float* dy, const float* argmax, int index, int tap) {
  const float gradient = dy[index];
  return argmax == nullptr || argmax[index] == static_cast<float>(tap) ? gradient : 0;
}

struct MaxPool {
  const float* x;
  float* y;
  float* argmax;  // or null
  Sliding sliding;
  Divisor channels;
  Clamp clamp;

  CONVLET_DEVICE void at(int i) const {
    const auto [pixel, c] = channels.divide(i);
    Largest largest;
    for (int tap = 0; tap < sliding.window.area(); ++tap)
      if (const int source = sliding.source(pixel, tap); source >= 0)
        largest.meet(x[source * channels.value() + c], tap);
    y[i] = clamp(largest.value);
    if (argmax != nullptr) argmax[i] = static_cast<float>(largest.tap);
  }
};

struct AvgPool {
  const float* x;
  float* y;
  Sliding sliding;
  Divisor channels;
  bool count_padding;

  CONVLET_DEVICE void at(int i) const {
    const auto [pixel, c] = channels.divide(i);
    float sum = 0;
    for (int tap = 0; tap < sliding.window.area(); ++tap)
      if (const int source = sliding.source(pixel, tap); source >= 0)
        sum += x[source * channels.value() + c];
    y[i] = sum / sliding.averaged_count(pixel, count_padding);
  }
};

struct PoolGrad {
  const float* dy;
  const float* argmax;  // null for an average
  float* dx;
  Sliding sliding;
  Divisor channels;
  bool count_padding;

  CONVLET_DEVICE void at(int i) const {
    const Divisor::Parts place = channels.divide(i);
    float sum = 0;
    sliding.for_covering_windows(place.quotient, [&](int pixel, int tap) {
      const int index = pixel * channels.value() + place.remainder;
      if (argmax == nullptr)
        sum += dy[index] / sliding.averaged_count(pixel, count_padding);
      else if (argmax[index] == static_cast<float>(tap))
        sum += dy[index];
    });
    dx[i] = sum;
  }
};

/// Writes a row for each pixel of y, holding all of x that its window covers.
struct ImageToColumns {
  const float* x;
  float* columns;
  Sliding sliding;
  Divisor channels, area;

  CONVLET_DEVICE void at(int i) const {
    const auto [patch_pixel, c] = channels.divide(i);
    const auto [pixel, tap] = area.divide(patch_pixel);
    const int source = sliding.source(pixel, tap);
    columns[i] = source >= 0 ? x[source * channels.value() + c] : 0;
  }
};

/// The gradient of the above.
struct ColumnsToImage {
  const float* columns;
  float* dx;
  Sliding sliding;
  Divisor channels;

  CONVLET_DEVICE void at(int i) const {
    const auto [pixel, c] = channels.divide(i);
    const int area = sliding.window.area();
    float sum = 0;
    for (int tap = 0; tap < area; ++tap)
      if (const int target = sliding.target(pixel, tap); target >= 0)
        sum += columns[(target * area + tap) * channels.value() + c];
    dx[i] = sum;
  }
};

}  // namespace convlet::cuda
