// What an exercise may use: the names of the tiny runtime, with a Tensor that checks each index.
#pragma once

#define TINY_RUNTIME_NO_MAIN
#include "../../tiny_runtime.cpp"
#include "verdict.h"

namespace checks {

inline std::string describe(tiny::Shape s) {
  return text('{', s.n, ", ", s.h, ", ", s.w, ", ", s.c, '}');
}

}  // namespace checks

namespace exercise {

using namespace tiny;

/// An access outside the tensor fails the check. An index that only exceeds its own dimension does
/// not, since a correct solution may use it to reach the next row or to take the tensor's end
/// address. It is remembered, and shown as a likely cause if the result turns out wrong.
struct Tensor : tiny::Tensor {
  const char* name = "a tensor";

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): they add the checks
  float& operator[](int i) const {
    if (i < 0 || i >= size()) out_of_bounds(i, checks::text('[', i, ']'));
    return data[i];
  }
  float& operator()(int row, int column) const {
    const int i = row * columns() + column;
    if (row < 0 || row >= n || column < 0 || column >= columns())
      out_of_bounds(i, checks::text('(', row, ", ", column, ')'));
    return data[i];
  }
  float& operator()(int sample, int y, int x, int k) const {
    const int i = ((sample * h + y) * w + x) * c + k;
    if (sample < 0 || sample >= n || y < 0 || y >= h || x < 0 || x >= w || k < 0 || k >= c)
      out_of_bounds(i, checks::text('(', sample, ", ", y, ", ", x, ", ", k, ')'));
    return data[i];
  }
  float* row(int i) const {
    if (i < 0 || i > n) out_of_bounds(i * columns(), checks::text(".row(", i, ')'));
    return data + i * columns();
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  void out_of_bounds(int offset, const std::string& index) const {
    const std::string message = checks::text(name, index, " is out of bounds: the shape of ", name,
                                             " is ", checks::describe(*this), '.');
    if (offset < 0 || offset > size()) {
      checks::suspicion.clear();
      checks::fail(message);
    }
    if (checks::suspicion.empty()) checks::suspicion = message;
  }
};

template <class... Parameters>
[[noreturn]] void not_written_yet(const Parameters&... /*unused*/) {
  checks::situation.clear();
  checks::fail("not written yet. Replace the call to not_written_yet with your code.");
}

}  // namespace exercise
