// A sample is identified by a hash of its content, whatever its name and position. Model files
// store these hashes, so they must never change.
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
  row,      // its inputs and targets together
  nothing,  // other rows equal it by chance
};

/// The hashes of each sample, indexed as in AllSamples.
class SampleKeys {
 public:
  /// A new grid is made unless `grid` has a width for each input.
  explicit SampleKeys(const AllSamples& samples, RowGrid grid = {});

  KnownBy known_by(int sample) const {
    return rows_.empty() ? KnownBy::inputs : rows_[sample].known_by;
  }
  std::uint64_t of_inputs(int sample) const { return inputs_[sample]; }

  // These three are only for table rows. of_row hashes the inputs and the targets.
  std::uint64_t of_row(int sample) const { return rows_[sample].hash; }
  /// Like of_row, but each repeat of a row within a split gets a different hash.
  std::uint64_t of_numbered_row(int sample) const;
  const RowChance& chance() const { return chance_.value(); }

  const RowGrid& grid() const { return grid_; }
  /// The key that a model stores. For a row with rare values, it is the row's grid cell.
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
