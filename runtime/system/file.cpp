#include "runtime/system/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void cannot_write(const std::string& name, std::error_code cause) {
  const char* fix = cause == std::errc::no_such_file_or_directory ? "create its folder first"
                    : cause == std::errc::no_space_on_device      ? "free some space"
                                                                  : "choose another path";
  fail("cannot write {}: {}; {}", name, cause.message(), fix);
}

/// A pipe or a device such as /dev/null must be written to, never renamed over.
bool is_stream(const fs::path& path) {
  std::error_code error;
  return fs::is_other(path, error);
}

/// Where the bytes should end up: a link stays a link, and the file behind it is replaced.
fs::path resolve(const fs::path& path) {
  std::error_code error;
  if (path.empty()) fail("the name of the output file is empty; give a path");
  if (fs::is_directory(path, error)) cannot_write(path, make_error_code(std::errc::is_a_directory));
  if (error == std::errc::filename_too_long) cannot_write(path, error);
  if (is_stream(path)) return path;
  const fs::path target = fs::weakly_canonical(path, error);
  return error ? path : target;
}

constexpr std::string_view temporary_prefix = ".convlet-";

fs::path temporary_beside(const fs::path& target) {
  static std::atomic<int> count;
  return target.parent_path() / fmt::format("{}{}-{}-{:.100}", temporary_prefix, getpid(), count++,
                                            target.filename().string());
}

/// A process that is killed while it writes leaves its temporary file behind.
void remove_orphans(const fs::path& target) {
  const std::string suffix = fmt::format("-{:.100}", target.filename().string());
  std::error_code error;
  for (fs::directory_iterator entry(target.parent_path() / ".", error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (!name.starts_with(temporary_prefix) || !name.ends_with(suffix)) continue;
    name.erase(0, temporary_prefix.size());
    const int writer = parse_number<int>(name.substr(0, name.find('-'))).value_or(0);
    if (std::error_code ignored; writer > 0 && kill(writer, 0) != 0 && errno == ESRCH)
      fs::remove(entry->path(), ignored);
  }
}

}  // namespace

File File::open(const fs::path& path) {
  const std::size_t size = checked_file_size(path);
  File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (file.descriptor_ < 0)
    fail("cannot read {}: {}; check its permissions", path.string(), last_error().message());
  file.size_ = size;
  return file;
}

File File::scratch(const fs::path& folder) {
  std::string path = folder / "convlet-XXXXXX";
  File file(mkostemp(path.data(), O_CLOEXEC), "a scratch file in " + folder.string());
  if (file.descriptor_ < 0) cannot_write(file.name_, last_error());
  unlink(path.c_str());
  return file;
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      name_(std::move(other.name_)),
      size_(other.size_) {}

File& File::operator=(File other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  name_ = std::move(other.name_);
  size_ = other.size_;
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

void File::read(std::size_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    const ssize_t count = pread(descriptor_, to.data(), to.size(), static_cast<off_t>(offset));
    if (count == 0) fail("{} changed while it was read; try again", name_);
    if (count < 0 && errno != EINTR)
      fail("cannot read {}: {}; check the disk", name_, last_error().message());
    offset += std::max<ssize_t>(count, 0);
    to = to.subspan(std::max<ssize_t>(count, 0));
  }
}

std::string File::text(std::size_t offset, std::size_t size) const {
  std::string bytes(std::min(size, size_ - std::min(offset, size_)), '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void File::append(std::string_view bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) cannot_write(name_, last_error());
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

Replacement::Replacement(const fs::path& target)
    : target_(resolve(target)),
      path_(is_stream(target_) ? target_ : temporary_beside(target_)),
      file_(-1, target) {
  file_.descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file_.descriptor_ < 0) cannot_write(target, last_error());
}

Replacement::~Replacement() {
  if (std::error_code ignored; path_ != target_) fs::remove(path_, ignored);
}

void Replacement::commit() {
  if (path_ == target_) return;
  if (fsync(file_.descriptor_) != 0) cannot_write(file_.name_, last_error());
  std::error_code error;
  if (const auto old = fs::status(target_, error); fs::exists(old))
    fs::permissions(path_, old.permissions(), error);
  fs::rename(path_, target_, error);
  if (error) cannot_write(file_.name_, error);
  // The new name is safe from a power cut only once the folder is synced too.
  const File folder(::open((target_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC), "");
  fsync(folder.descriptor_);
}

std::size_t checked_file_size(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) fail("{} is a folder; give the path of a file", path.string());
  if (is_stream(path)) fail("{} is a pipe or a device; save it to a file first", path.string());
  const std::size_t size = fs::file_size(path, error);
  if (error) fail("cannot read {}: {}; check the path", path.string(), error.message());
  return size;
}

std::string read_file(const fs::path& path, std::size_t limit) {
  const File file = File::open(path);
  if (file.size() > limit)
    fail("{} is too large: {}, and the limit for this kind of file is {}; check the path",
         path.string(), format_bytes(file.size()), format_bytes(limit));
  return file.text(0, file.size());
}

void replace_file(const fs::path& path, std::string_view content) {
  Replacement file(path);
  file.append(content);
  file.commit();
}

void check_writable(const fs::path& path) {
  if (is_stream(path)) return;
  Replacement(path).append("a full disk has no room for this");
  remove_orphans(resolve(path));
}

std::string_view failed_download(std::string_view start) {
  if (start.empty()) return "the file is empty; copy or download it again";
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  for (const std::string_view page : {"<!DOCTYPE", "<!doctype", "<html", "<HTML"})
    if (start.starts_with(page)) return "this is a web page (HTML); download the file again";
  if (start.starts_with("version https://git-lfs"))
    return "this is a Git LFS pointer, not the data; run `git lfs pull`";
  return {};
}

}  // namespace convlet
