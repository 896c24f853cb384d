#include <fmt/format.h>

#include <bit>

#include "convlet/files.h"
#include "runtime/graph/tensor_type.h"

namespace convlet {

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::size_t preamble = 10;  // the magic, the version, and the length of the header

  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  for (const std::int64_t size : tensor.shape()) header += fmt::format("{},", size);
  header += ")}";
  header.resize(round_up<std::size_t>(preamble + header.size() + 1, 64) - preamble - 1, ' ');
  header += '\n';

  std::string content = "\x93NUMPY";
  content += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  content += header;
  content.append(reinterpret_cast<const char*>(tensor.values().data()),
                 tensor.values().size_bytes());
  replace_file(path, content);
}

}  // namespace convlet
