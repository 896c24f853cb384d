#pragma once

#include "runtime/cpu/kernels/kernel.h"

namespace convlet::cpu::CONVLET_ISA {

/// Calls visit(tap, pixel of x) for the taps that lie on the image when the window is at the given
/// pixel of y. Pixels are counted through the whole batch.
inline void for_each_tap(const Window& window, const TensorType& x, int image, int row, int column,
                         const auto& visit) {
  for (int ky = 0; ky < window.y.size; ++ky) {
    const int iy = window.y.source(row, ky);
    if (iy < 0 || iy >= x.h) continue;
    for (int kx = 0; kx < window.x.size; ++kx) {
      const int ix = window.x.source(column, kx);
      if (ix >= 0 && ix < x.w) visit(ky * window.x.size + kx, (image * x.h + iy) * x.w + ix);
    }
  }
}

/// Calls visit(pixel of y, for_taps) for each pixel of some lines, counted through the batch, where
/// for_taps(f) is for_each_tap at that pixel.
inline void for_each_window(const Window& window, const TensorType& x, const TensorType& y,
                            Range lines, const auto& visit) {
  for (int line = lines.first; line < lines.end; ++line) {
    const int image = line / y.h, row = line % y.h;
    for (int column = 0; column < y.w; ++column)
      visit(line * y.w + column,
            [&](const auto& f) { for_each_tap(window, x, image, row, column, f); });
  }
}

}  // namespace convlet::cpu::CONVLET_ISA
