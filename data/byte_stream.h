#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>

namespace convlet {

/// Bytes that are read once, from start to end, and unpacked on the way if they are gzipped.
struct ByteStream {
  std::string name;  // for messages
  /// Fills the buffer, or as much of it as there are bytes left, and returns how many that was.
  std::function<std::size_t(std::span<std::uint8_t>)> read;

  static ByteStream open(const std::filesystem::path& path);
  /// The bytes must outlive the stream.
  static ByteStream from_gzip(std::string name, std::span<const std::uint8_t> bytes);
};

}  // namespace convlet
