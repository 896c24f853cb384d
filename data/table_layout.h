// How a table's columns become a network's inputs, and what stands in for missing numbers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "convlet/dataset.h"
#include "data/normalization.h"

namespace convlet {

inline constexpr std::array days_in_cycles{365.2425, 7.0, 1.0};

/// A number takes one input, and another if it marks where it is missing. Each category takes one.
int input_count(const TableColumn& column);
ImageShape shape_of_rows(const TableLayout& layout);

/// Whether a row becomes inputs that mean the same, though their stand-ins and limits may differ.
bool have_same_inputs(const TableLayout& a, const TableLayout& b);

/// Three times the usual range to either side of it. One slip such as 99999 would otherwise squeeze
/// all the other numbers together when they are standardized.
std::pair<double, double> plausible_range(std::vector<double> numbers);

/// For the rows of an array, in which NaN is a missing number. Its columns have no names.
TableLayout layout_of_numbers(std::span<const float> rows, std::size_t columns);
/// Fails unless the layout takes so many columns as they are.
void check_takes_numbers(const TableLayout& layout, std::size_t columns, const std::string& name);
/// Fails if the column has nothing to stand in for a missing number.
float stand_in(const TableColumn& column, std::size_t row);
/// Returns the places that were NaN.
std::vector<std::size_t> fill_missing(std::span<float> rows, const TableLayout& layout);

/// Takes the 0s, 1s and sines out of a normalization, which would blow up a rare category.
void leave_marks_unscaled(const TableLayout& layout, Normalization& normalization);

}  // namespace convlet
