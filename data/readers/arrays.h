// Images and labels as arrays of numbers, which is what IDX and NumPy files hold.
#pragma once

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

Array read_idx_header(ByteStream stream);
Array read_npy_header(ByteStream stream);

}  // namespace convlet
