#include "runtime/system/file.h"

#include <algorithm>
#include <atomic>
#include <random>
#include <system_error>
#include <utility>

#include "runtime/system/escape.h"
#include "runtime/system/fail.h"
#include "runtime/system/platform.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

using os::is_stream;

[[noreturn]] void cannot_write(const fs::path& name, std::error_code cause) {
  const char* fix = cause == std::errc::no_such_file_or_directory ? "create its folder first"
                    : cause == std::errc::no_space_on_device      ? "free some space"
                    : on_windows && cause == std::errc::permission_denied
                        ? "close any program that has it open, or choose another path"
                        : "choose another path";
  fail(ErrorKind::io, "cannot write {}: {}; {}", name.string(), cause.message(), fix);
}

/// Where the bytes should end up: a link stays a link, and the file behind it is replaced.
fs::path resolve(const fs::path& path) {
  std::error_code error;
  if (path.empty()) fail(ErrorKind::option, "the name of the output file is empty; give a path");
  if (fs::is_directory(path, error)) cannot_write(path, make_error_code(std::errc::is_a_directory));
  if (error == std::errc::filename_too_long) cannot_write(path, error);
  if (is_stream(path)) return path;  // which must be written to, never renamed over
  if (os::is_read_only(path))
    fail(ErrorKind::io,
         "cannot write {}: it is read-only; make it writable, or choose another path",
         path.string());
  // MinGW does not resolve links, and mistakes \\server for a folder.
  if (on_windows) return path;
  const fs::path target = fs::weakly_canonical(path, error);
  return error ? path : target;
}

/// The name includes the host, since a folder may be shared and a process id is unique only on one
/// machine.
std::string temporary_prefix() { return fmt::format(".convlet-{}+", os::host_name()); }

fs::path temporary_beside(const fs::path& target) {
  static std::atomic<int> count;
  return target.parent_path() / fmt::format("{}{}-{}-{:.100}", temporary_prefix(), os::process_id(),
                                            count++, target.filename().string());
}

/// A process that is killed while it writes leaves its temporary file behind.
void remove_orphans(const fs::path& target) {
  const std::string prefix = temporary_prefix();
  const std::string suffix = fmt::format("-{:.100}", target.filename().string());
  std::error_code error;
  for (fs::directory_iterator entry(target.parent_path() / ".", error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (!name.starts_with(prefix) || !name.ends_with(suffix)) continue;
    name.erase(0, prefix.size());
    const int writer = parse_number<int>(name.substr(0, name.find('-'))).value_or(0);
    if (std::error_code ignored; writer > 0 && os::has_ended(writer))
      fs::remove(entry->path(), ignored);
  }
}

}  // namespace

File File::open(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) fail("{} is a folder; give the path of a file", path.string());
  if (is_stream(path) && !fs::is_regular_file(path, error))
    fail("{} is a pipe or a device; save it to a file first", path.string());
  File file(path.string());
  file.handle_ = os::open_to_read(path, error);
  if (!error) file.size_ = os::size(file.handle_, error);
  if (error)
    fail(ErrorKind::io, "cannot read {}: {}; check {}", path.string(), error.message(),
         error == std::errc::permission_denied ? "its permissions" : "the path");
  return file;
}

File File::scratch(const fs::path& folder) {
  File file("a scratch file in " + folder.string());
  std::error_code error;
  file.handle_ =
      os::open_scratch(temporary_beside(folder / std::to_string(std::random_device()())), error);
  if (error) cannot_write(file.name_, error);
  return file;
}

File File::in_memory(std::string name, std::shared_ptr<const std::string> bytes) {
  File file(std::move(name));
  file.size_ = bytes->size();
  file.bytes_ = std::move(bytes);
  return file;
}

File::File(File&& other) noexcept
    : handle_(std::exchange(other.handle_, os::no_file)),
      name_(std::move(other.name_)),
      size_(other.size_),
      bytes_(std::move(other.bytes_)) {}

File& File::operator=(File other) noexcept {
  std::swap(handle_, other.handle_);
  name_ = std::move(other.name_);
  size_ = other.size_;
  bytes_ = std::move(other.bytes_);
  return *this;
}

File::~File() {
  if (handle_ != os::no_file) os::close(handle_);
}

void File::read(std::size_t offset, std::span<std::byte> to) const {
  if (bytes_) return void(bytes_->copy(reinterpret_cast<char*>(to.data()), to.size(), offset));
  for (std::error_code error; !to.empty();) {
    const std::size_t count = os::read(handle_, offset, to, error);
    if (error) fail(ErrorKind::io, "cannot read {}: {}; check the disk", name_, error.message());
    if (count == 0) fail(ErrorKind::io, "{} changed while it was read; try again", name_);
    offset += count;
    to = to.subspan(count);
  }
}

std::string File::text(std::size_t offset, std::size_t size) const {
  std::string bytes(std::min(size, size_ - std::min(offset, size_)), '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void File::append(std::string_view bytes) {
  for (std::error_code error; !bytes.empty();) {
    const std::size_t count = os::write(handle_, size_, bytes, error);
    if (error) cannot_write(name_, error);
    size_ += count;
    bytes.remove_prefix(count);
  }
}

Replacement::Replacement(const fs::path& target)
    : target_(resolve(target)),
      path_(is_stream(target_) ? target_ : temporary_beside(target_)),
      file_(target.string()),
      temporary_(path_ != target_) {
  std::error_code error;
  file_.handle_ = os::open_to_write(path_, error);
  if (error) cannot_write(target, error);
  on_terminal_ = os::is_terminal(file_.handle_);
}

Replacement::Replacement(const fs::path& target, fs::path partial)
    : target_(resolve(target)), path_(std::move(partial)), file_(target.string()) {
  std::error_code error;
  file_.handle_ = os::open_to_extend(path_, error);
  if (!error) file_.size_ = os::size(file_.handle_, error);
  if (error) cannot_write(target, error);
}

Replacement::~Replacement() {
  if (std::error_code ignored; temporary_) fs::remove(path_, ignored);
}

void Replacement::append(std::string_view bytes) {
  if (on_terminal_) return file_.append(escape_controls(bytes));
  file_.append(bytes);
}

void Replacement::commit() {
  if (path_ == target_) return;

  std::error_code error;
  if (const auto old = fs::status(target_, error); fs::exists(old))
    fs::permissions(path_, old.permissions(), error);
  error = os::sync_and_rename(file_.handle_, path_, target_);
  if (error) cannot_write(file_.name_, error);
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
  if (os::is_locked(path))
    fail(ErrorKind::io,
         "cannot write {}: another program has it open; close it, or choose another path",
         path.string());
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
