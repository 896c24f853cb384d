#include "runtime/system/download.h"

#include <curl/curl.h>

#include <exception>
#include <memory>

#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/shared_library.h"

namespace convlet {
namespace {

// libcurl brings thirty other libraries, so it is loaded only by a run that downloads.
#define CONVLET_CURL(function) reinterpret_cast<decltype(&(function))>(curl.symbol(#function))

struct Transfer {
  const Download& download;
  Replacement file{download.target};
  std::size_t bytes = 0;
  std::size_t total = 0;
  std::exception_ptr failure{};  // which must not pass through libcurl

  static std::size_t write(char* data, std::size_t /*one*/, std::size_t size, Transfer* self) try {
    self->bytes += size;
    if (self->bytes > self->download.max_bytes) return 0;
    self->file.append({data, size});
    if (self->download.on_progress) self->download.on_progress(self->bytes, self->total);
    return size;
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

/// What went wrong, or nothing.
std::string try_url(const SharedLibrary& curl, const Download& download, const std::string& url) {
  Transfer transfer{download};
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
  if (transfer.bytes > download.max_bytes) return "it sends more than the file should have";
  if (status != CURLE_OK)
    return error[0] != '\0' ? error.c_str() : CONVLET_CURL(curl_easy_strerror)(status);
  bool right = false;
  try {
    right = download.is_right(transfer.file.path());
  } catch (const Error&) {
    // it cannot even be read
  }
  if (!right) return "its checksum is wrong";
  transfer.file.commit();
  return {};
}

}  // namespace

void Download::fetch() const {
  std::error_code ignored;
  if (std::filesystem::exists(target, ignored)) return;
  std::filesystem::create_directories(target.parent_path(), ignored);
  check_writable(target);

  const SharedLibrary curl("libcurl.so.4");
  std::string faults = curl.error().empty() ? "" : "libcurl is not installed; ";
  for (std::size_t i = 0; i < urls.size() && curl.error().empty(); ++i) {
    const std::string fault = try_url(curl, *this, urls[i]);
    if (fault.empty()) return;
    faults += fmt::format("{}: {}; ", urls[i], fault);
  }
  fail("cannot download {}: {}fetch it some other way, and save it as {}",
       target.filename().string(), faults, target.string());
}

}  // namespace convlet
