// Samples that a model can only learn by heart, so that any leak across a split shows.
#pragma once

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <span>
#include <string>
#include <vector>

#include "app/samples/picture.h"
#include "runtime/graph/random.h"
#include "tests/support/files.h"

namespace convlet::test {

/// Uniform noise, the same for the same number.
inline Picture noise_image(std::uint64_t number, ImageShape shape = {1, 8, 8}) {
  RandomStream random(number, RandomStream::Purpose::weights, 0);
  Picture picture = Picture::black(shape);
  for (std::uint8_t& pixel : picture.pixels)
    pixel = static_cast<std::uint8_t>(256 * random.uniform());
  return picture;
}

/// As FOLDER/even/0.png, FOLDER/odd/1.png and so on.
inline void write_noise_images(const std::string& folder, int first, int end) {
  for (int i = first; i < end; ++i)
    write(fmt::format("{}/{}/{}.png", folder, i % 2 == 0 ? "even" : "odd", i),
          encode_png(noise_image(i)));
}

constexpr const char* house_columns = "a,b,c,d,e,f,price";

/// Rows under house_columns. The price is 2a, plus uniform noise from −1 to 1.
inline std::vector<std::string> houses(int count, std::uint64_t seed = 0) {
  RandomStream random(seed, RandomStream::Purpose::weights, 0);
  std::vector<std::string> rows;
  for (int i = 0; i < count; ++i) {
    std::vector<double> values(7);
    for (double& value : values) value = 2 * random.uniform() - 1;
    values.back() += 2 * values[0];
    rows.push_back(fmt::format("{:.4f}", fmt::join(values, ",")));
  }
  return rows;
}

inline void write_table(const std::string& path, std::span<const std::string> rows,
                        const std::string& header = house_columns) {
  write(path, fmt::format("{}\n{}\n", header, fmt::join(rows, "\n")));
}

}  // namespace convlet::test
