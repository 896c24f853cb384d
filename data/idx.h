// IDX, the format of MNIST: two zero bytes, a type, the number of dimensions, their big-endian
// sizes, then the values.
#pragma once

#include <cstdint>
#include <vector>

#include "data/byte_stream.h"

namespace convlet {

struct ValueType {
  char kind;  // as NumPy has it: u, i, f, b (truth), U (text in UTF-32) or S (text in bytes)
  int bytes;
  bool big_endian = false;
};

struct IdxHeader {
  std::vector<std::int64_t> shape;
  ValueType type;
};

/// Leaves the stream at the first value.
IdxHeader read_idx_header(const ByteStream& stream);

}  // namespace convlet
