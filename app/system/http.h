// One HTTP request, by the system's own library, which takes its proxy from HTTPS_PROXY and the
// like.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace convlet {

struct HttpAnswer {
  int status = 0;          // 0 if no server answered
  std::size_t length = 0;  // of the body, or 0 if it is not known
  std::string location{};  // of a redirection, as a whole URL
  int retry_after = 0;     // in seconds
  std::string failure{};   // why the connection failed or broke, if it did

  bool succeeded() const { return status / 100 == 2; }
};

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;  // each "Name: value"
  /// Called with each part of a successful response. Returning false stops the transfer.
  std::function<bool(const HttpAnswer&, std::string_view part)> receive;
  /// Called between parts, and while waiting if the system allows. It may throw.
  std::function<void()> on_wait;
};

constexpr int connect_seconds = 10;
constexpr int silence_seconds = 30;

/// Does not follow redirections, since WinINet would send every header on to the next host.
HttpAnswer http_get(const HttpRequest& request);

}  // namespace convlet
