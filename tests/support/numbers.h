// A small table whose targets and noise are known.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <string>

#include "runtime/graph/random.h"

namespace convlet::test {

/// `y` is 1000 + 100·a, plus 50 for a red row, with a noise of 2 where b < 0 and 10 elsewhere.
/// `z` is −b. `tags` and `kind` tell the signs of a and b.
inline std::string numbers_csv(int rows, std::uint64_t seed = 0) {
  RandomStream random(seed, RandomStream::Purpose::weights, 0);
  std::string csv = "id,a,b,colour,y,z,tags,kind\n";
  for (int i = 0; i < rows; ++i) {
    const double a = 2 * random.uniform() - 1, b = 2 * random.uniform() - 1;
    const bool is_red = random.uniform() < 0.5;
    double noise = -6;
    for (int draw = 0; draw < 12; ++draw) noise += random.uniform();
    csv += fmt::format("{},{:.4f},{:.4f},{},{:.3f},{:.4f},{} {},{}\n", i, a, b,
                       is_red ? "red" : "blue",
                       1000 + 100 * a + (is_red ? 50 : 0) + noise * (b < 0 ? 2 : 10), -b,
                       a > 0 ? "right" : "", b > 0 ? "up" : "", a > 0 ? "east" : "west");
  }
  return csv;
}

/// The same, with only the inputs and the columns from `first` to `last`, counted from 0.
inline std::string only_columns(const std::string& csv, int first, int last) {
  std::string kept;
  for (int column = 0; const char c : csv) {
    column = c == '\n' ? 0 : column + (c == ',' ? 1 : 0);
    if (column < 4 || (column >= first && column <= last)) kept += c;
  }
  return kept;
}

}  // namespace convlet::test
