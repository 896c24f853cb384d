#pragma once

#include <chrono>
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
  std::function<bool()> should_stop{};
  /// Goes, as a bearer token, to the servers that `urls` name, and to none that they redirect to.
  std::string token{};
  /// Before the first of four retries. Each wait is twice the last, or what the server asks for.
  std::chrono::milliseconds first_wait{500};

  /// Does nothing if the target exists, as it only ever does whole and right. Goes on from where an
  /// earlier try broke off. Fails, as ErrorKind::io, with what went wrong at each address.
  void fetch() const;
};

}  // namespace convlet
