#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <string>

namespace convlet {

/// From "512MiB" or "1.5 GB".
std::size_t parse_size(const std::string& text);

/// "1.5 MiB"
inline std::string format_bytes(std::size_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 0x1p10) return fmt::format("{} B", bytes);
  if (size < 0x1p20) return fmt::format("{:.1f} KiB", size / 0x1p10);
  if (size < 0x1p30) return fmt::format("{:.1f} MiB", size / 0x1p20);
  return fmt::format("{:.1f} GiB", size / 0x1p30);
}

}  // namespace convlet
