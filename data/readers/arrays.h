// Images and labels as arrays of numbers, which is what IDX and NumPy files hold.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "data/readers/byte_stream.h"
#include "data/source.h"

namespace convlet {

struct ValueType {
  char kind;  // as NumPy has it: u, i, f, b (truth), U (text in UTF-32) or S (text in bytes)
  int bytes;
  bool big_endian = false;
};

double number_at(const std::uint8_t* bytes, ValueType type);

/// Whether an image of these sizes is more likely (channels, height, width) than (height, width,
/// channels).
bool comes_channels_first(std::array<int, 3> sizes);

struct Array {
  std::vector<std::int64_t> shape;
  ValueType type;
  ByteStream values;  // at the first of them
  bool first_index_fastest = false;
};

/// Reads the header. It may be called again, for another pass over the values.
using ArrayOpener = std::function<Array()>;

/// `labels` may be empty.
Source array_source(std::string name, ArrayOpener images, ArrayOpener labels,
                    std::string how_to_label);

struct ClassArray {
  ArrayOpener open;
  std::string label;  // may be empty
  bool is_one_image = false;
};
/// Of arrays that each hold one image, or many of one class.
Source class_arrays_source(std::string name, std::vector<ClassArray> arrays);
/// Whether its shape is more like that of one image than of many.
bool looks_like_one_image(const std::vector<std::int64_t>& shape);

/// The rows of an array of text.
std::vector<std::string> read_names(const Array& array);
/// Each value of a list of text or numbers, as text. NaN is empty.
std::vector<std::string> read_values(const Array& array);

Array read_idx_header(ByteStream stream);
Array read_npy_header(ByteStream stream);
/// Works for any type of value, even one that read_npy_header refuses.
std::vector<std::int64_t> read_npy_shape(ByteStream stream);

}  // namespace convlet
