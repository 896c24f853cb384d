#include "app/system/http.h"

#include <fmt/core.h>
#include <windows.h>
#include <wininet.h>

#include <memory>

#include "runtime/system/environment.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

using Internet = std::unique_ptr<void, decltype(&InternetCloseHandle)>;

/// WinINet knows only the system's proxy settings, so it is told of the usual variables.
Internet open_session(const std::string& url) {
  std::string proxy = environment(url.starts_with("https:") ? "HTTPS_PROXY" : "HTTP_PROXY");
  if (const std::size_t scheme = proxy.find("://"); scheme != std::string::npos)
    proxy.erase(0, scheme + 3);
  if (proxy.ends_with('/')) proxy.pop_back();
  std::string direct = "*";  // each name of NO_PROXY is a suffix
  for (const char c : environment("NO_PROXY"))
    if (c != ' ') direct += c == ',' ? ";*" : std::string(1, c);
  if (direct.ends_with(";*")) direct.resize(direct.size() - 2);

  const bool named = !proxy.empty();
  Internet session(InternetOpenA("convlet/" CONVLET_VERSION,
                                 named ? INTERNET_OPEN_TYPE_PROXY : INTERNET_OPEN_TYPE_PRECONFIG,
                                 named ? proxy.c_str() : nullptr,
                                 named && direct != "*" ? direct.c_str() : nullptr, 0),
                   InternetCloseHandle);
  const auto set_seconds = [&](DWORD option, DWORD seconds) {
    DWORD milliseconds = 1000 * seconds;
    InternetSetOptionA(session.get(), option, &milliseconds, sizeof milliseconds);
  };
  if (session) {
    set_seconds(INTERNET_OPTION_CONNECT_TIMEOUT, connect_seconds);
    set_seconds(INTERNET_OPTION_RECEIVE_TIMEOUT, silence_seconds);
  }
  return session;
}

/// What `get` writes into a buffer, or nothing if it fails.
std::string text_from(const auto& get) {
  std::string text(1 << 14, '\0');
  DWORD size = text.size();
  text.resize(get(text.data(), &size) != 0 ? size : 0);
  return text;
}

std::string connection_failure() {
  return fmt::format("the connection failed (WinINet error {})", GetLastError());
}

}  // namespace

HttpAnswer http_get(const HttpRequest& request) {
  const Internet session = open_session(request.url);
  if (!session) return {.failure = connection_failure()};
  std::string headers;
  for (const std::string& header : request.headers) headers += header + "\r\n";
  const Internet opened(
      InternetOpenUrlA(session.get(), request.url.c_str(), headers.c_str(), headers.size(),
                       INTERNET_FLAG_RELOAD | INTERNET_FLAG_NO_CACHE_WRITE |
                           INTERNET_FLAG_NO_COOKIES | INTERNET_FLAG_NO_UI |
                           INTERNET_FLAG_NO_AUTO_REDIRECT,
                       0),
      InternetCloseHandle);
  if (!opened) return {.failure = connection_failure()};

  const auto header = [&](DWORD which) {
    return text_from([&](char* to, DWORD* size) {
      return HttpQueryInfoA(opened.get(), which, to, size, nullptr);
    });
  };
  // A file: URL has no status.
  HttpAnswer answer{
      .status = parse_number<int>(header(HTTP_QUERY_STATUS_CODE)).value_or(200),
      .length = parse_number<std::size_t>(header(HTTP_QUERY_CONTENT_LENGTH)).value_or(0),
      .retry_after = parse_number<int>(header(HTTP_QUERY_RETRY_AFTER)).value_or(0)};
  if (const std::string location = header(HTTP_QUERY_LOCATION);
      answer.status / 100 == 3 && !location.empty())
    answer.location = text_from([&](char* to, DWORD* size) {
      return InternetCombineUrlA(request.url.c_str(), location.c_str(), to, size, ICU_NO_ENCODE);
    });
  if (!answer.succeeded()) return answer;

  std::string buffer(1 << 16, '\0');
  std::size_t received = 0;
  for (DWORD size = 0; InternetReadFile(opened.get(), buffer.data(), buffer.size(), &size) != 0;
       received += size) {
    request.on_wait();
    if (size > 0 && request.receive(answer, {buffer.data(), size})) continue;
    if (size > 0 || received < answer.length) answer.failure = "the transfer ended early";
    return answer;
  }
  answer.failure = connection_failure();
  return answer;
}

}  // namespace convlet
