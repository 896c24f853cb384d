// Which of a network's inputs each column of a table takes.
#pragma once

#include <array>
#include <vector>

#include "convlet/data_spec.h"

namespace convlet {

/// A date has a sine and a cosine for each of these, and a time of day for the last.
inline constexpr std::array days_in_cycles{365.2425, 7.0, 1.0};

/// So many of a column's categories have an input of their own. Each further one sets a pair of
/// inputs, one in each of two shared blocks.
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
