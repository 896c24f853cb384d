// The checks of dense layers and convolutions. Each element of their results is a sum of products.
#pragma once

#include "numbers.h"

namespace checks {

using Kernel = void(Tensor, Tensor, Tensor);

/// The three tensors of one product x · w that is added to y, as positions in their lists.
struct Product {
  int x, w, y;
};

/// The products of a convolution. A dense layer is one whose window is the whole image.
inline std::vector<Product> products_of(Shape x, Shape w, bool flipped = false) {
  const Shape y{x.n, x.h - w.h + 1, x.w - w.w + 1, w.n};
  std::vector<Product> products;
  for (int at = 0; at < y.size(); ++at)
    for (int k = 0; k < w.columns(); ++k) {
      const int pixel = at / y.c, tap = flipped ? w.h * w.w - 1 - k / w.c : k / w.c;
      const int row = pixel / (y.h * y.w) * x.h + pixel / y.w % y.h + tap / w.w;
      products.push_back(
          {(row * x.w + pixel % y.w + tap % w.w) * x.c + k % w.c, at % y.c * w.columns() + k, at});
    }
  return products;
}

/// One argument of a kernel: its name, and which of a product's three tensors it is shaped like.
struct Argument {
  const char* name;
  int Product::*role;
};

inline void check_products(Kernel* kernel, const std::vector<Argument>& arguments, Shape x, Shape w,
                           const char* formula) {
  const auto shape = [&](int k) {
    if (arguments[k].role == &Product::x) return x;
    return arguments[k].role == &Product::w ? w : Shape{x.n, x.h - w.h + 1, x.w - w.w + 1, w.n};
  };
  const Floats a = random_floats(shape(0), 1), b = random_floats(shape(1), 2);
  Guarded first(arguments[0].name, shape(0), a), second(arguments[1].name, shape(1), b);
  Guarded result(arguments[2].name, shape(2));
  situation = text(arguments[0].name, " is ", describe(shape(0)), ", ", arguments[1].name, " is ",
                   describe(shape(1)), " and ", arguments[2].name, " is ", describe(shape(2)), '.');
  kernel(first.tensor(), second.tensor(), result.tensor());
  first.require_unchanged();
  second.require_unchanged();

  const Floats got = result.values();
  const auto term = [&](Product p) { return a[p.*arguments[0].role] * b[p.*arguments[1].role]; };
  const auto sums = [&](bool flipped, const auto& factor) {
    Floats all(got.size());
    for (const Product p : products_of(x, w, flipped))
      all[p.*arguments[2].role] += term(p) * factor(p);
    return all;
  };
  const auto whole = [](Product) { return 1; };
  Floats single_terms(got.size(), NAN);
  for (const Product p : products_of(x, w))
    if (const int i = p.*arguments[2].role; close(got[i], term(p))) single_terms[i] = term(p);
  const bool is_dense = x.h == w.h && x.w == w.w;
  const std::vector<Mistake> mistakes{
      {single_terms, text("you overwrote ", arguments[2].name,
                          " and did not add to it: each element holds one term of its sum.")},
      {sums(false, [&](Product p) { return p.x < x.columns(); }),
       "you used only the first sample of the batch."},
      {sums(false, [&](Product) { return 1.0F / x.n; }),
       "you took the mean over the batch. The formula has a sum."},
      {sums(false, [&](Product p) { return p.w % w.columns() < w.c; }),
       is_dense ? "you stopped after c columns. A sample has columns() numbers: h * w * c."
                : "you used only the first pixel of the window."},
      {sums(false, [&](Product p) { return p.w % w.c == 0; }), "you used only the first channel."},
      {sums(true, whole), "you flipped the filter. w(f, u, v, c) goes with pixel (i + u, j + v)."}};
  result.require(sums(false, whole), hint_for(got, mistakes, text("the formula is ", formula)));
  suspicion.clear();
}

inline void check_dense(Kernel* kernel, const std::vector<Argument>& arguments,
                        const char* formula) {
  check_products(kernel, arguments, {2, 1, 1, 3}, {4, 1, 1, 3}, formula);
  check_products(kernel, arguments, {5, 1, 1, 19}, {3, 1, 1, 19}, formula);
  check_products(kernel, arguments, {3, 2, 3, 2}, {4, 2, 3, 2}, formula);
}

inline void check_conv(Kernel* kernel, const std::vector<Argument>& arguments,
                       const char* formula) {
  check_products(kernel, arguments, {1, 3, 3, 1}, {1, 2, 2, 1}, formula);
  check_products(kernel, arguments, {2, 4, 4, 3}, {2, 2, 2, 3}, formula);
  check_products(kernel, arguments, {3, 5, 7, 2}, {4, 3, 2, 2}, formula);
}

inline void dense(Kernel* kernel) {
  check_dense(kernel, {{"x", &Product::x}, {"w", &Product::w}, {"y", &Product::y}},
              "y(n, o) = the sum over i of x(n, i) * w(o, i).");
}

inline void dense_grad_weight(Kernel* kernel) {
  check_dense(kernel, {{"dy", &Product::y}, {"x", &Product::x}, {"dw", &Product::w}},
              "dw(o, i) = the sum over n of dy(n, o) * x(n, i).");
}

inline void conv(Kernel* kernel) {
  check_conv(kernel, {{"x", &Product::x}, {"w", &Product::w}, {"y", &Product::y}},
             "y(n, i, j, f) = the sum over u, v and c of x(n, i + u, j + v, c) * w(f, u, v, c).");
}

inline void conv_grad_input(Kernel* kernel) {
  check_conv(kernel, {{"dy", &Product::y}, {"w", &Product::w}, {"dx", &Product::x}},
             "dx(n, i + u, j + v, c) += dy(n, i, j, f) * w(f, u, v, c), for all seven indices.");
}

}  // namespace checks
