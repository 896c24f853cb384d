#include "runtime/system/download.h"

#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/http.h"

namespace convlet {
namespace {

/// What went wrong, or nothing.
std::string try_url(const Download& download, const std::string& url) {
  Replacement file(download.target);
  std::size_t bytes = 0;
  std::string fault = http_get(url, [&](std::string_view part, std::size_t total) {
    bytes += part.size();
    if (bytes > download.max_bytes) return false;
    file.append(part);
    if (download.on_progress) download.on_progress(bytes, total);
    return true;
  });
  if (bytes > download.max_bytes) return "it sends more than the file should have";
  if (!fault.empty()) return fault;
  bool right = false;
  try {
    right = download.is_right(file.path());
  } catch (const Error&) {
    // it cannot even be read
  }
  if (!right) return "its checksum is wrong";
  file.commit();
  return {};
}

}  // namespace

void Download::fetch() const {
  std::error_code ignored;
  if (std::filesystem::exists(target, ignored)) return;
  std::filesystem::create_directories(target.parent_path(), ignored);
  check_writable(target);

  std::string faults;
  for (const std::string& url : urls) {
    const std::string fault = try_url(*this, url);
    if (fault.empty()) return;
    faults += fmt::format("{}: {}; ", url, fault);
  }
  fail("cannot download {}: {}fetch it some other way, and save it as {}",
       target.filename().string(), faults, target.string());
}

}  // namespace convlet
