// A sample is known by a hash of its content, whatever its name and its place. Model files rely on
// these hashes staying the same in every release.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "app/datasets/row_grid.h"

namespace convlet {

/// Equal for an image of bytes and for the same image as 16 bits or as floats from 0 to 1.
std::uint64_t hash_of_inputs(std::span<const std::uint8_t> pixels, DType dtype);

/// Which part of a sample identifies it.
enum class KnownBy : std::uint8_t {
  inputs,   // any image, and a row with rare values
  row,      // its inputs and answers together
  nothing,  // other rows equal it by chance
};

/// By the numbers of AllSamples.
class SampleKeys {
 public:
  /// Rows get a grid of their own unless this one fits them.
  explicit SampleKeys(const AllSamples& samples, RowGrid grid = {});

  KnownBy known_by(int sample) const {
    return rows_.empty() ? KnownBy::inputs : rows_[sample].known_by;
  }
  std::uint64_t of_inputs(int sample) const { return inputs_[sample]; }

  // These three are only for rows.
  /// Of the inputs and the answers.
  std::uint64_t of_row(int sample) const { return rows_[sample].hash; }
  /// The same, but different for the second and each further equal row of a split.
  std::uint64_t of_numbered_row(int sample) const;
  const RowChance& chance() const { return chance_.value(); }

  const RowGrid& grid() const { return grid_; }
  /// The one that a model stores. For a row with rare values, that is its cell in the grid.
  std::uint64_t stored(int sample) const;

 private:
  struct Row {
    std::uint64_t hash = 0;
    int equal_before = 0;
    KnownBy known_by = KnownBy::nothing;
    std::optional<std::uint64_t> cell{};
  };

  void add_rows(const AllSamples& samples);

  std::vector<std::uint64_t> inputs_;
  std::vector<Row> rows_;
  RowGrid grid_;
  std::optional<RowChance> chance_;
};

}  // namespace convlet
