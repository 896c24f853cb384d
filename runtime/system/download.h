#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace convlet {

struct Download {
  std::vector<std::string> urls;  // tried in turn
  std::filesystem::path target;
  std::size_t max_bytes;
  /// Given the path of what has arrived. It may throw Error for "no".
  std::function<bool(const std::filesystem::path&)> is_right;
  /// Given the bytes so far, and all of them or 0.
  std::function<void(std::size_t, std::size_t)> on_progress{};

  /// Does nothing if the target exists, as it only ever does whole and right. Fails with what went
  /// wrong at each address.
  void fetch() const;
};

}  // namespace convlet
