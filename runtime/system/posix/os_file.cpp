#include "runtime/system/os_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace convlet::os {
namespace {

namespace fs = std::filesystem;

/// Tries again if a signal came in between.
auto checked(std::error_code& error, const auto& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  error = {result < 0 ? errno : 0, std::generic_category()};
  return result;
}

Handle open_with(int flags, mode_t mode, const fs::path& path, std::error_code& error) {
  return checked(error, [&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); });
}

}  // namespace

Handle open_to_read(const fs::path& path, std::error_code& error) {
  return open_with(O_RDONLY, 0, path, error);
}

Handle open_to_write(const fs::path& path, std::error_code& error) {
  return open_with(O_WRONLY | O_CREAT | O_TRUNC, 0666, path, error);
}

Handle open_scratch(const fs::path& path, std::error_code& error) {
  const Handle file = open_with(O_RDWR | O_CREAT | O_EXCL, 0600, path, error);
  if (!error) unlink(path.c_str());
  return file;
}

void close(Handle file) { ::close(file); }

std::size_t size(Handle file, std::error_code& error) {
  struct stat status {};
  checked(error, [&] { return fstat(file, &status); });
  return status.st_size;
}

std::size_t read(Handle file, std::size_t offset, std::span<std::byte> to, std::error_code& error) {
  return checked(error, [&] { return pread(file, to.data(), to.size(), offset); });
}

// A pipe has no offsets, and reading never moves the file's own.
std::size_t write(Handle file, std::size_t /*offset*/, std::string_view bytes,
                  std::error_code& error) {
  return checked(error, [&] { return ::write(file, bytes.data(), bytes.size()); });
}

std::error_code sync_and_rename(Handle file, const fs::path& path, const fs::path& target) {
  std::error_code error;
  if (checked(error, [&] { return fsync(file); }) == 0) fs::rename(path, target, error);
  if (error) return error;
  // The new name is safe only once the folder is synced too.
  if (const Handle folder = open_to_read(target.parent_path() / ".", error); !error) {
    fsync(folder);
    close(folder);
  }
  return {};
}

bool is_locked(const fs::path& /*path*/) { return false; }

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

int process_id() { return getpid(); }
bool has_ended(int process) { return kill(process, 0) != 0 && errno == ESRCH; }

}  // namespace convlet::os
