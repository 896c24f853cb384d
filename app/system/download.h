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
  /// Checks the downloaded file. Throwing Error counts as false.
  std::function<bool(const std::filesystem::path&)> is_valid;
  /// Called with the bytes so far, and the total or 0.
  std::function<void(std::size_t, std::size_t)> on_progress{};
  std::function<bool()> should_stop{};
  /// Sent as a bearer token to the servers in `urls`, but not to those that they redirect to.
  std::string token{};
  /// The wait before the first of four retries. It doubles each time, or follows Retry-After.
  std::chrono::milliseconds first_wait{500};

  /// Does nothing if the target exists, since it is only created once complete and verified.
  /// Resumes an interrupted download. Fails with ErrorKind::io and the error at each URL.
  void fetch() const;
};

}  // namespace convlet
