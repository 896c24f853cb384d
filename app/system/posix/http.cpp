#include "app/system/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <exception>
#include <memory>

#include "runtime/system/environment.h"
#include "runtime/system/shared_library.h"

namespace convlet {
namespace {

// libcurl brings thirty other libraries, so it is loaded only by a run that downloads.
#define CONVLET_CURL(function) reinterpret_cast<decltype(&(function))>(curl.symbol(#function))

struct Transfer {
  const SharedLibrary& curl;
  CURL* handle;
  const HttpRequest& request;
  HttpAnswer answer{};
  std::exception_ptr failure{};  // which must not pass through libcurl

  template <class Value>
  Value info(CURLINFO which) const {
    Value value{};
    CONVLET_CURL(curl_easy_getinfo)(handle, which, &value);
    return value;
  }

  static std::size_t write(char* data, std::size_t /*one*/, std::size_t size, Transfer* self) try {
    HttpAnswer& answer = self->answer;
    if (answer.status == 0) {
      const long status = self->info<long>(CURLINFO_RESPONSE_CODE);
      answer.status = status == 0 ? 200 : status;  // a file: URL has none
      answer.length =
          std::max<curl_off_t>(self->info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T), 0);
    }
    return !answer.succeeded() || self->request.receive(answer, {data, size}) ? size : 0;
  } catch (...) {
    self->failure = std::current_exception();
    return 0;
  }

  static int wait(Transfer* self, curl_off_t /*total*/, curl_off_t /*done*/, curl_off_t /*to_send*/,
                  curl_off_t /*sent*/) try {
    self->request.on_wait();
    return 0;
  } catch (...) {
    self->failure = std::current_exception();
    return 1;
  }
};

}  // namespace

HttpAnswer http_get(const HttpRequest& request) {
  const auto failed = [](const char* why) { return HttpAnswer{.failure = why}; };
  const SharedLibrary curl("libcurl.so.4");
  if (curl.fault() != LoadFault::none) return failed("libcurl is not installed");
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(CONVLET_CURL(curl_easy_init)(),
                                                      CONVLET_CURL(curl_easy_cleanup));
  if (!handle) return failed("libcurl does not start");
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr,
                                                             CONVLET_CURL(curl_slist_free_all));
  for (const std::string& header : request.headers)
    headers.reset(CONVLET_CURL(curl_slist_append)(headers.release(), header.c_str()));

  Transfer transfer{curl, handle.get(), request};
  const auto set = [&](CURLoption option, auto value) {
    CONVLET_CURL(curl_easy_setopt)(handle.get(), option, value);
  };
  std::string error(CURL_ERROR_SIZE, '\0');
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "convlet/" CONVLET_VERSION);
  // Python's clients read these, and libcurl does not. Of several, the last counts.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"})
    if (const std::string certificates = environment(variable); !certificates.empty())
      set(CURLOPT_CAINFO, certificates.c_str());
  set(CURLOPT_ERRORBUFFER, error.data());
  for (const CURLoption on : {CURLOPT_FAILONERROR, CURLOPT_NOSIGNAL, CURLOPT_LOW_SPEED_LIMIT})
    set(on, 1L);
  set(CURLOPT_CONNECTTIMEOUT, long{connect_seconds});
  set(CURLOPT_LOW_SPEED_TIME, long{silence_seconds});
  set(CURLOPT_WRITEFUNCTION, Transfer::write);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, Transfer::wait);
  set(CURLOPT_XFERINFODATA, &transfer);

  const CURLcode result = CONVLET_CURL(curl_easy_perform)(handle.get());
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  HttpAnswer& answer = transfer.answer;
  if (answer.status == 0) answer.status = transfer.info<long>(CURLINFO_RESPONSE_CODE);
  answer.retry_after = transfer.info<curl_off_t>(CURLINFO_RETRY_AFTER);
  if (const char* location = transfer.info<char*>(CURLINFO_REDIRECT_URL))
    answer.location = location;
  if (result != CURLE_OK && result != CURLE_HTTP_RETURNED_ERROR)
    answer.failure = error[0] != '\0' ? error.c_str() : CONVLET_CURL(curl_easy_strerror)(result);
  return answer;
}

}  // namespace convlet
