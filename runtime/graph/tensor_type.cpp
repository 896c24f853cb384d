#include "convlet/core/tensor_type.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace convlet {
namespace {

void transpose_each(int count, int rows, int columns, const float* from, float* to) {
  for (int i = 0; i < count; ++i)
    for (int row = 0; row < rows; ++row)
      for (int column = 0; column < columns; ++column)
        to[(i * columns + column) * rows + row] = from[(i * rows + row) * columns + column];
}

}  // namespace

std::vector<std::int64_t> TensorType::dimensions() const {
  if (layout == Layout::vector) return {c};
  if (layout == Layout::matrix) return {n, c};
  return {n, c, h, w};
}

std::string to_string(const std::vector<std::int64_t>& dimensions) {
  return dimensions.empty() ? "a scalar" : fmt::format("{}", fmt::join(dimensions, "x"));
}

std::string sample_shape(const TensorType& type) {
  const std::vector<std::int64_t> dimensions = type.dimensions();
  return to_string({dimensions.begin() + 1, dimensions.end()});
}

void to_channels_last(const TensorType& type, const float* from, float* to) {
  transpose_each(type.n, type.c, type.h * type.w, from, to);
}

void to_channels_first(const TensorType& type, const float* from, float* to) {
  transpose_each(type.n, type.h * type.w, type.c, from, to);
}

}  // namespace convlet
