#include "app/system/download.h"

#include <algorithm>
#include <optional>
#include <thread>

#include "app/system/http.h"
#include "app/system/output_lock.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int most_redirections = 10;
constexpr int most_retries = 4;
constexpr std::chrono::milliseconds longest_wait = 60s;

/// The scheme, the host and the port.
std::string origin_of(const std::string& url) {
  return lower_case(url.substr(0, url.find_first_of("/?#", url.find("://") + 3)));
}

bool is_web_address(const std::string& url) {
  const std::string origin = origin_of(url);
  return origin.starts_with("http://") || origin.starts_with("https://");
}

void wait_for(std::chrono::milliseconds time, const Download& download) {
  for (; time > 0ms; time -= 50ms) {
    stop_if_asked(download.should_stop);
    std::this_thread::sleep_for(std::min(time, 50ms));
  }
}

struct DownloadError {
  std::string message;
  bool is_transient = false;  // worth a retry
  bool server_down = false;   // other URLs on this server are skipped
  std::chrono::milliseconds wait{};
};

class Downloader {
 public:
  /// Machines may share the folder, and the lock holds only on this one.
  explicit Downloader(const Download& download)
      : download_(download),
        partial_(download.target.parent_path() /
                 fmt::format(".{}.{}.part", download.target.filename().string(), os::host_name())) {
  }

  ~Downloader() {
    if (std::error_code ignored; fs::file_size(partial_, ignored) == 0) discard();
  }

  /// Empty on success.
  std::optional<DownloadError> try_with_retries(const std::string& url) {
    for (int retry = 0;; ++retry) {
      std::optional<DownloadError> error = try_once(url);
      if (!error || !error->is_transient || retry == most_retries || error->wait > longest_wait)
        return error;
      wait_for(std::max(error->wait, download_.first_wait * (1 << retry)), download_);
    }
  }

 private:
  void discard() const {
    std::error_code ignored;
    fs::remove(partial_, ignored);
  }

  HttpAnswer follow(HttpRequest request, std::size_t from) const {
    const std::string home = origin_of(request.url);
    for (int hops = 0;; ++hops) {
      request.headers.clear();
      if (from > 0) request.headers.push_back(fmt::format("Range: bytes={}-", from));
      if (!download_.token.empty() && origin_of(request.url) == home)
        request.headers.push_back("Authorization: Bearer " + download_.token);
      HttpAnswer answer = http_get(request);
      if (hops == most_redirections || !is_web_address(answer.location)) return answer;
      request.url = answer.location;
    }
  }

  bool is_complete_and_valid() const {
    try {
      return download_.is_valid(partial_);
    } catch (const Error&) {
      return false;  // it cannot even be read
    }
  }

  std::optional<DownloadError> try_once(const std::string& url) {
    std::optional<Replacement> file(std::in_place, download_.target, partial_);
    std::size_t from = file->size();
    bool too_long = false;
    const auto receive = [&](const HttpAnswer& answer, std::string_view part) {
      if (from > 0 && answer.status != 206) {  // the server sends the whole file again
        file.reset();
        discard();
        file.emplace(download_.target, partial_);
        from = 0;
      }
      too_long = file->size() + part.size() > download_.max_bytes;
      if (too_long) return false;
      file->append(part);
      if (download_.on_progress)
        download_.on_progress(file->size(), answer.length > 0 ? from + answer.length : 0);
      return true;
    };
    const HttpAnswer answer =
        follow({url, {}, receive, [&] { stop_if_asked(download_.should_stop); }}, from);

    const bool nothing_left = answer.status == 416 && from > 0;
    if (!too_long && !answer.failure.empty())
      return DownloadError{answer.failure, answer.status != 0, true};
    if (!answer.succeeded() && !nothing_left) {
      const bool busy = answer.status == 429 || answer.status >= 500;
      const bool refused = answer.status == 401 && !download_.token.empty();
      return DownloadError{fmt::format("the server answered with error {}{}", answer.status,
                                       refused ? " to the token" : ""),
                           busy, busy, std::chrono::seconds(answer.retry_after)};
    }
    if (!too_long && is_complete_and_valid()) {
      file->commit();
      return std::nullopt;
    }
    file.reset();
    discard();
    // A resumed download is retried, since its first part may have come from another file.
    return DownloadError{
        too_long ? "it sends more than the file should have" : "its checksum is wrong", from > 0};
  }

  const Download& download_;
  fs::path partial_;
};

}  // namespace

void Download::fetch() const {
  std::error_code ignored;
  if (fs::exists(target, ignored)) return;
  fs::create_directories(target.parent_path(), ignored);
  check_writable(target);

  // Another process may be fetching the same file, as each rank of a process group does.
  std::optional<OutputLock> lock;
  while (lock.emplace(target).refused()) {
    lock.reset();
    wait_for(100ms, *this);
  }
  if (fs::exists(target, ignored)) return;

  Downloader downloader(*this);
  std::string faults;
  std::string down;
  for (const std::string& url : urls) {
    if (origin_of(url) == down) continue;
    const std::optional<DownloadError> error = downloader.try_with_retries(url);
    if (!error) return;
    if (error->server_down) down = origin_of(url);
    faults += fmt::format("{}{}: {}", faults.empty() ? "" : ", and ", url, error->message);
  }
  fail(ErrorKind::io, "cannot download {}: {}; fetch it some other way, and save it as {}",
       target.filename().string(), faults, target.string());
}

}  // namespace convlet
