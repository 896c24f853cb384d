#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace convlet {

class File;

/// Bytes that are read once, from start to end.
struct ByteStream {
  std::string name;  // for messages
  std::size_t packed_bytes;
  /// Fills the buffer, or as much of it as there are bytes left, and returns how many that was.
  std::function<std::size_t(std::span<std::uint8_t>)> read;

  /// A part of a file, as it is.
  static ByteStream from_file(std::string name, std::shared_ptr<const File> file,
                              std::size_t offset, std::size_t size);
  // For these two, the bytes must outlive the stream.
  static ByteStream from_memory(std::string name, std::span<const std::uint8_t> bytes);
  static ByteStream from_gzip(std::string name, std::span<const std::uint8_t> bytes);

  /// The next `size` bytes, or all that are left.
  std::string take(std::size_t size) const;
  /// Fails if the stream ends first.
  void fill(std::span<std::uint8_t> buffer) const;
  /// Whether the stream could unpack to this many bytes. Deflate compresses at most 1032:1, and a
  /// large set of real images never reaches 200:1.
  bool may_hold(double bytes) const {
    return bytes <= (bytes <= 0x1p30 ? 1032.0 : 200.0) * packed_bytes;
  }
  static constexpr const char* unpacking_limit =
      "past 1 GiB, a file may unpack to at most 200 times its size";
};

ByteStream gunzipped(const ByteStream& packed);

}  // namespace convlet
