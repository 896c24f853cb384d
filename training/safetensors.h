// The safetensors format: the length of a JSON header as 8 little-endian bytes, the header, and
// then the tensors' bytes, which the header points into.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace convlet {

struct StoredTensor {
  std::string dtype;
  std::vector<std::int64_t> shape;
  std::string_view bytes;
};

struct Safetensors {
  std::map<std::string, std::string> metadata;
  std::map<std::string, StoredTensor> tensors;

  /// The tensors point into `content`. `name` is the file's, for messages.
  static Safetensors parse(std::string_view content, const std::string& name);
  std::string serialize() const;

  /// CRC-32 of the tensors' bytes, in the order of their names.
  std::string checksum() const;
};

}  // namespace convlet
