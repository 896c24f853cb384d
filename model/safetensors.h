// The safetensors format: the length of a JSON header as 8 little-endian bytes, the header, and
// then the tensors' bytes, which the header points into. One tensor at a time is held in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/system/file.h"

namespace convlet {

using Metadata = std::map<std::string, std::string>;

struct StoredTensor {
  std::string dtype;
  std::vector<std::int64_t> shape;
  std::size_t offset;  // in the file
  std::size_t bytes;

  /// The size of one value of F16, BF16, F32 or F64. 0 for any other type.
  static std::size_t float_bytes(const std::string& dtype);
};

class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& path) : Safetensors(File::open(path)) {}
  explicit Safetensors(File file);

  std::vector<float> floats_of(const StoredTensor& tensor) const;
  /// CRC-32 of the tensors' bytes, in the order of their names.
  std::string checksum() const;

  /// Whether it matches its "metadata_checksum", or has none.
  bool metadata_is_intact() const;

  Metadata metadata;
  std::map<std::string, StoredTensor> tensors;

 private:
  File file_;
};

struct TensorToWrite {
  std::vector<std::int64_t> shape;
  std::function<std::vector<float>()> values;  // it is called twice
};
using TensorsToWrite = std::map<std::string, TensorToWrite>;

/// Replaces the file atomically. The metadata gains a "checksum" and a "metadata_checksum".
void write_safetensors(const std::filesystem::path& path, Metadata metadata,
                       const TensorsToWrite& tensors);
/// All that would precede the tensors' bytes. `name` is for messages.
std::string safetensors_header(const std::string& name, Metadata metadata,
                               const TensorsToWrite& tensors);
/// What that file would hold.
std::string safetensors_bytes(Metadata metadata, const TensorsToWrite& tensors);

}  // namespace convlet
