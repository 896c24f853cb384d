#include "data/idx.h"

#include <array>
#include <map>

#include "runtime/system/fail.h"
#include "runtime/system/file.h"

namespace convlet {

IdxHeader read_idx_header(const ByteStream& stream) {
  static const std::map<char, ValueType> types{{0x08, {'u', 1, true}}, {0x09, {'i', 1, true}},
                                               {0x0B, {'i', 2, true}}, {0x0C, {'i', 4, true}},
                                               {0x0D, {'f', 4, true}}, {0x0E, {'f', 8, true}}};
  const std::string magic = stream.take(4);
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || !types.contains(magic[2])) {
    const std::string_view cause = failed_download(magic + stream.take(28));
    fail("{}: {}", stream.name,
         cause.empty() ? "this is not an IDX file; give files in the format of MNIST" : cause);
  }
  std::vector<std::int64_t> shape(static_cast<std::uint8_t>(magic[3]));
  for (std::int64_t& size : shape) {
    std::array<std::uint8_t, 4> bytes{};
    stream.fill(bytes);
    for (const std::uint8_t byte : bytes) size = size << 8 | byte;
  }
  return {std::move(shape), types.at(magic[2])};
}

}  // namespace convlet
