// The check of max-pooling's gradient, with negative inputs, ties and odd sizes.
#pragma once

#include "numbers.h"

namespace checks {

inline void check_maxpool_grad(void (*function)(Tensor, Tensor, Tensor), Shape in, Floats pixels,
                               const char* about, const char* hint) {
  const Shape out{in.n, in.h / 2, in.w / 2, in.c};
  Floats gradient = random_floats(out, 5), expected(in.size()), copied(in.size());
  tiny::maxpool_grad({out, gradient.data()}, {in, pixels.data()}, {in, expected.data()});
  Guarded dy("dy", out, gradient), x("x", in, pixels), dx("dx", in);
  situation = text("x is ", describe(in), ", with ", about, '.');
  function(dy.tensor(), x.tensor(), dx.tensor());
  dy.require_unchanged();
  x.require_unchanged();

  const Floats got = dx.values();
  for (int i = 0; i < in.size(); ++i) copied[i] = expected[i] != 0 ? pixels[i] : 0;
  const bool spread = std::ranges::count(got, 0.0F) < in.size() - out.size();
  dx.require(expected,
             hint_for(got, {{copied, "you put x's value at the maximum. It should get dy's."}},
                      spread ? "you gave a gradient to several elements of a window. Only one gets "
                               "it: the first of the largest."
                             : hint));
  suspicion.clear();
}

inline void maxpool_grad(void (*function)(Tensor, Tensor, Tensor)) {
  const Shape small{1, 4, 4, 1}, large{2, 4, 6, 3}, odd{2, 5, 7, 2};
  const char* formula = "dy(n, i, j, c) goes to the largest of x(n, 2i + u, 2j + v, c).";
  check_maxpool_grad(function, small, random_floats(small, 6, 1, 2), "positive numbers", formula);
  check_maxpool_grad(function, large, random_floats(large, 7, 1, 2), "positive numbers", formula);
  check_maxpool_grad(function, large, random_floats(large, 8, -2, -1), "negative numbers",
                     "the largest element can be negative, so do not start the search at 0.");
  Floats ties = random_floats(large, 9, 0, 2);
  for (float& value : ties) value = std::floor(value);
  check_maxpool_grad(function, large, ties, "many equal numbers",
                     "in a tie the first element wins: top left, top right, bottom left.");
  check_maxpool_grad(function, odd, random_floats(odd, 10), "odd sizes",
                     "a last odd row or column is in no window, and its gradient stays 0.");
}

}  // namespace checks
