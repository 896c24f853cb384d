// Arrays of numbers or text, which is what IDX and NumPy files hold.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "convlet/dataset.h"
#include "data/byte_stream.h"
#include "data/idx.h"

namespace convlet {

double number_at(const std::uint8_t* bytes, ValueType type);

/// Whether an image of these sizes is more likely (channels, height, width) than (height, width,
/// channels).
bool comes_channels_first(std::array<int, 3> sizes);

struct Array {
  std::vector<std::int64_t> shape;
  ValueType type;
  ByteStream values;  // positioned at the first value
  bool first_index_fastest = false;
  std::optional<bool> channels_first{};    // if that is known
  std::span<const std::uint8_t> memory{};  // all the values, if they lie in memory

  bool has_text() const { return type.kind == 'U' || type.kind == 'S'; }
};

/// Calls visit(bytes) for each index of the first dimension, with the row in C order.
void for_each_row(const Array& array,
                  const std::function<void(const std::vector<std::uint8_t>&)>& visit);

/// The same, for an array of numbers.
void for_each_row_of_numbers(const Array& array,
                             const std::function<void(std::span<const double>)>& visit);
/// It reads the caller's memory, which must outlive it.
Array array_in_memory(std::string name, const ArrayView& view);

/// `name` is for the message if it is damaged.
std::string text_at(const std::vector<std::uint8_t>& bytes, ValueType type,
                    const std::string& name);
/// The rows of an array of text.
std::vector<std::string> read_names(const Array& array);
/// Each value of a list of text or numbers, as text. NaN is empty.
std::vector<std::string> read_values(const Array& array);

Array open_idx(ByteStream stream);
Array read_npy_header(ByteStream stream);
/// Works for any type of value, even one that read_npy_header refuses.
std::vector<std::int64_t> read_npy_shape(ByteStream stream);

}  // namespace convlet
