#include "runtime/system/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "runtime/system/fail.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void cannot_write(const fs::path& path, std::error_code cause) {
  const char* fix = cause == std::errc::no_such_file_or_directory ? "create its folder first"
                    : cause == std::errc::no_space_on_device      ? "free some space"
                                                                  : "choose another path";
  fail("cannot write {}: {}; {}", path.string(), cause.message(), fix);
}

/// Where the bytes should end up: a link stays a link, and the file behind it is replaced.
fs::path resolve(const fs::path& path) {
  std::error_code error;
  if (path.empty()) fail("the name of the output file is empty; give a path");
  if (fs::is_directory(path, error)) cannot_write(path, make_error_code(std::errc::is_a_directory));
  const fs::path target = fs::weakly_canonical(path, error);
  return error ? path : target;
}

fs::path temporary_beside(const fs::path& target) {
  static std::atomic<int> count;
  return target.parent_path() / fmt::format(".convlet-{}-{}.tmp", getpid(), count++);
}

bool write_all(std::FILE* file, std::string_view content) {
  return std::fwrite(content.data(), 1, content.size(), file) == content.size() &&
         std::fflush(file) == 0;
}

/// A pipe or a device such as /dev/null must be written to, never renamed over.
bool is_stream(const fs::path& path) {
  std::error_code error;
  return fs::is_other(path, error);
}

}  // namespace

std::size_t checked_file_size(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) fail("{} is a folder; give the path of a file", path.string());
  if (is_stream(path)) fail("{} is a pipe or a device; save it to a file first", path.string());
  const std::size_t size = fs::file_size(path, error);
  if (error) fail("cannot read {}: {}; check the path", path.string(), error.message());
  return size;
}

std::string read_file(const fs::path& path, std::size_t limit) {
  const std::size_t size = checked_file_size(path);
  if (size > limit)
    fail("{} is too large: {}, and the limit for this kind of file is {}; check the path",
         path.string(), format_bytes(size), format_bytes(limit));
  std::string content(size, '\0');
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file || std::fread(content.data(), 1, size, file.get()) != size)
    fail("cannot read {}: {}; check its permissions", path.string(), last_error().message());
  return content;
}

void replace_file(const fs::path& path, std::string_view content) {
  if (is_stream(path)) {
    const File file(std::fopen(path.c_str(), "wb"));
    if (!file || !write_all(file.get(), content)) cannot_write(path, last_error());
    return;
  }
  const fs::path target = resolve(path);
  const fs::path temporary = temporary_beside(target);
  std::error_code error;
  std::error_code ignored;
  if (const File file(std::fopen(temporary.c_str(), "wb"));
      !file || !write_all(file.get(), content) || fsync(fileno(file.get())) != 0)
    error = last_error();
  if (const auto old = fs::status(target, ignored); fs::exists(old))
    fs::permissions(temporary, old.permissions(), ignored);
  if (!error) fs::rename(temporary, target, error);
  if (error) {
    fs::remove(temporary, ignored);
    cannot_write(path, error);
  }
  // The new name is safe from a power cut only once the folder is synced too.
  if (const int folder = open((target.parent_path() / ".").c_str(), O_RDONLY); folder >= 0) {
    fsync(folder);
    close(folder);
  }
}

void check_writable(const fs::path& path) {
  if (is_stream(path)) return;
  const fs::path temporary = temporary_beside(resolve(path));
  if (!File(std::fopen(temporary.c_str(), "wb"))) cannot_write(path, last_error());
  std::error_code ignored;
  fs::remove(temporary, ignored);
}

std::string_view failed_download(std::string_view start) {
  if (start.empty()) return "the file is empty; copy or download it again";
  for (const std::string_view page : {"<!DOCTYPE", "<!doctype", "<html", "<HTML"})
    if (start.starts_with(page)) return "this is a web page (HTML); download the file again";
  if (start.starts_with("version https://git-lfs"))
    return "this is a Git LFS pointer, not the data; run `git lfs pull`";
  return {};
}

}  // namespace convlet
