// The check of softmax: first on small logits, and then on those that overflow exp().
#pragma once

#include "numbers.h"

namespace checks {

inline void check_softmax(void (*function)(Tensor, Tensor), const Floats& row_offsets,
                          const char* if_not_finite) {
  const Shape shape{static_cast<int>(row_offsets.size()), 1, 1, 5};
  Floats logits = random_floats(shape, 3, -2, 2), expected(shape.size());
  for (int i = 0; i < shape.size(); ++i) logits[i] += row_offsets[i / shape.c];
  tiny::softmax({shape, logits.data()}, {shape, expected.data()});
  Guarded z("z", shape, logits), p("p", shape);
  situation = text("z is ", describe(shape), ", and its rows are near");
  for (const float offset : row_offsets) situation += text(' ', offset);
  function(z.tensor(), p.tensor());
  z.require_unchanged();

  const Floats got = p.values();
  if (if_not_finite != nullptr &&
      !std::ranges::all_of(got, [](float x) { return std::isfinite(x); }))
    fail(if_not_finite);
  std::string hint = "the formula is p(n, c) = exp(z(n, c)) / the sum over k of exp(z(n, k)).";
  for (int n = shape.n - 1; n >= 0; --n) {
    const float sum = std::accumulate(p.tensor().row(n), p.tensor().row(n + 1), 0.0F);
    if (!close(sum, 1))
      hint = text("row ", n, " of p sums to ", sum, ", not 1. Divide each row by its own sum.");
  }
  p.require(expected, hint);
  suspicion.clear();
}

inline void softmax(void (*function)(Tensor, Tensor)) {
  check_softmax(function, {0}, nullptr);
  check_softmax(function, {0, 1, -1}, nullptr);
  check_softmax(function, {1000},
                "exp() overflowed on large logits. Subtract the row's largest logit first.");
  check_softmax(function, {-1000},
                "every exp() became 0. The largest logit can be negative, so do not start the "
                "search for it at 0.");
  check_softmax(function, {1000, 0, -1000},
                "every exp() in a row became 0 or infinite. Each row needs its own largest logit.");
}

}  // namespace checks
