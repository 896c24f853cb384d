#include "runtime/system/http.h"

#include <fmt/core.h>
#include <windows.h>
#include <wininet.h>

#include <memory>

namespace convlet {

std::string http_get(const std::string& url, const Receiver& receive) {
  using Internet = std::unique_ptr<void, decltype(&InternetCloseHandle)>;
  const auto failure = [] {
    return fmt::format("the connection failed (WinINet error {})", GetLastError());
  };
  const Internet session(
      InternetOpenA("convlet", INTERNET_OPEN_TYPE_PRECONFIG, nullptr, nullptr, 0),
      InternetCloseHandle);
  if (!session) return failure();
  const Internet request(InternetOpenUrlA(session.get(), url.c_str(), nullptr, 0,
                                          INTERNET_FLAG_RELOAD | INTERNET_FLAG_NO_CACHE_WRITE |
                                              INTERNET_FLAG_NO_COOKIES | INTERNET_FLAG_NO_UI,
                                          0),
                         InternetCloseHandle);
  if (!request) return failure();

  const auto header = [&](DWORD which) {
    DWORD number = 0;
    DWORD size = sizeof number;
    HttpQueryInfoA(request.get(), which | HTTP_QUERY_FLAG_NUMBER, &number, &size, nullptr);
    return number;
  };
  if (const DWORD status = header(HTTP_QUERY_STATUS_CODE); status >= 400)
    return fmt::format("the server answered with error {}", status);
  const DWORD total = header(HTTP_QUERY_CONTENT_LENGTH);
  std::string buffer(1 << 16, '\0');
  for (DWORD size = 0; InternetReadFile(request.get(), buffer.data(), buffer.size(), &size) != 0;) {
    if (size == 0) return {};
    if (!receive({buffer.data(), size}, total)) return "it was stopped";
  }
  return failure();
}

}  // namespace convlet
