// The check of im2col. Each pixel holds its own position, so a hint can say what was copied.
#pragma once

#include "numbers.h"

namespace checks {

inline void check_im2col(void (*function)(Tensor, int, Tensor), Shape in, int height, int width) {
  const Shape out{(in.h - height + 1) * (in.w - width + 1), height, width, in.c};
  const float stale = 0.5F;
  Floats pixels(in.size()), expected(out.size());
  std::iota(pixels.begin(), pixels.end(), 1.0F);
  const int n = in.n - 1;
  tiny::im2col({in, pixels.data()}, n, {out, expected.data()});
  Guarded x("x", in, pixels), patches("patches", out, Floats(out.size(), stale));
  situation = text("x is ", describe(in), ", n is ", n, " and patches is ", describe(out), '.');
  function(x.tensor(), n, patches.tensor());
  x.require_unchanged();

  const Floats got = patches.values();
  const auto [wrong, right] = std::ranges::mismatch(got, expected);
  if (wrong == got.end()) return patches.require_intact_zones();
  const auto element = [&](float value) {
    const int i = static_cast<int>(value) - 1;
    return text("x(", i / in.columns(), ", ", i / (in.w * in.c) % in.h, ", ", i / in.c % in.w, ", ",
                i % in.c, ')');
  };
  std::string hint = text("an element should be a copy of ", element(*right), '.');
  if (*wrong == stale)
    hint = "you did not fill all of patches.";
  else if (*wrong == *right + stale)
    hint = "you added to patches. A workspace does not start at zero, so assign to it.";
  else if (std::ranges::count(pixels, *wrong) > 0)
    hint = text("you copied ", element(*wrong), " where ", element(*right), " belongs.");
  patches.require(expected, hint);
}

inline void im2col(void (*function)(Tensor, int, Tensor)) {
  check_im2col(function, {1, 3, 3, 1}, 2, 2);
  suspicion.clear();
  check_im2col(function, {2, 4, 4, 3}, 2, 2);
  suspicion.clear();
  check_im2col(function, {3, 5, 7, 2}, 3, 2);
}

}  // namespace checks
