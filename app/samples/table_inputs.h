// How the columns of a table map to a network's inputs.
#pragma once

#include <array>
#include <vector>

#include "convlet/data_spec.h"

namespace convlet {

/// A date is encoded as a sine and a cosine for each of these periods. A time of day uses only the
/// last.
inline constexpr auto days_in_cycles = std::to_array({365.2425, 7.0, 1.0});

/// This many categories of a column are one-hot encoded. Each further category sets two inputs, one
/// in each of two shared blocks.
constexpr int most_own_categories = 1000;
constexpr int shared_block_size = 256;
constexpr int most_categories = most_own_categories + shared_block_size * shared_block_size;

int input_count(const ColumnSpec& column);
ImageShape shape_of_rows(const TableSpec& table);

/// Whether a row becomes the same inputs under both.
bool have_same_inputs(const TableSpec& a, const TableSpec& b);

/// For each input, whether it is a number, and not a 0 or 1, a sine or a cosine.
std::vector<bool> numeric_inputs(const TableSpec& table);
/// For each input, its column's offset, or 0.
std::vector<double> input_offsets(const TableSpec& table);

}  // namespace convlet
