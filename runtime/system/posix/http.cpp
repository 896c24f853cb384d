#include "runtime/system/http.h"

#include <curl/curl.h>

#include <exception>
#include <memory>

#include "runtime/system/shared_library.h"

namespace convlet {
namespace {

// libcurl brings thirty other libraries, so it is loaded only by a run that downloads.
#define CONVLET_CURL(function) reinterpret_cast<decltype(&(function))>(curl.symbol(#function))

struct Transfer {
  const Receiver& receive;
  std::size_t total = 0;
  std::exception_ptr failure{};  // which must not pass through libcurl

  static std::size_t write(char* data, std::size_t /*one*/, std::size_t size, Transfer* self) try {
    return self->receive({data, size}, self->total) ? size : 0;
  } catch (...) {
    self->failure = std::current_exception();
    return 0;
  }
  static int note_total(Transfer* self, curl_off_t total, curl_off_t /*done*/,
                        curl_off_t /*to_send*/, curl_off_t /*sent*/) {
    self->total = total;
    return 0;
  }
};

}  // namespace

std::string http_get(const std::string& url, const Receiver& receive) {
  const SharedLibrary curl("libcurl.so.4");
  if (!curl.error().empty()) return "libcurl is not installed";
  Transfer transfer{receive};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(CONVLET_CURL(curl_easy_init)(),
                                                      CONVLET_CURL(curl_easy_cleanup));
  if (!handle) return "libcurl does not start";
  const auto set = [&](CURLoption option, auto value) {
    CONVLET_CURL(curl_easy_setopt)(handle.get(), option, value);
  };
  std::string error(CURL_ERROR_SIZE, '\0');
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_ERRORBUFFER, error.data());
  for (const CURLoption on :
       {CURLOPT_FOLLOWLOCATION, CURLOPT_FAILONERROR, CURLOPT_NOSIGNAL, CURLOPT_LOW_SPEED_LIMIT})
    set(on, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_CONNECTTIMEOUT, 15L);
  set(CURLOPT_LOW_SPEED_TIME, 30L);
  set(CURLOPT_WRITEFUNCTION, Transfer::write);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, Transfer::note_total);
  set(CURLOPT_XFERINFODATA, &transfer);

  const CURLcode status = CONVLET_CURL(curl_easy_perform)(handle.get());
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (status == CURLE_OK) return {};
  return error[0] != '\0' ? error.c_str() : CONVLET_CURL(curl_easy_strerror)(status);
}

}  // namespace convlet
