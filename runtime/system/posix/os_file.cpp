#include "runtime/system/os_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>

#include "runtime/system/text.h"

namespace convlet::os {
namespace {

namespace fs = std::filesystem;

/// Retries the call on EINTR.
auto checked(std::error_code& error, const auto& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  error = {result < 0 ? errno : 0, std::generic_category()};
  return result;
}

Handle open_with(int flags, mode_t mode, const fs::path& path, std::error_code& error) {
  return checked(error, [&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); });
}

/// 1 for /dev/stdout, /dev/fd/1 or a link to either.
std::optional<int> descriptor_named(fs::path path) {
  constexpr int most_links = 40;
  std::error_code error;
  for (int links = 0; links < most_links && fs::is_symlink(path, error); ++links) {
    if (fs::equivalent(path.parent_path(), "/proc/self/fd", error))
      return parse_number<int>(path.filename().string());
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return std::nullopt;
}

}  // namespace

Handle open_to_read(const fs::path& path, std::error_code& error) {
  return open_with(O_RDONLY, 0, path, error);
}

Handle open_to_write(const fs::path& path, std::error_code& error) {
  // Opening /dev/stdout by name would truncate a file that the shell is appending to, so the
  // descriptor is duplicated.
  if (const std::optional<int> descriptor = descriptor_named(path))
    return checked(error, [&] { return fcntl(*descriptor, F_DUPFD_CLOEXEC, 0); });
  return open_with(O_WRONLY | O_CREAT | O_TRUNC, 0666, path, error);
}

Handle open_to_extend(const fs::path& path, std::error_code& error) {
  return open_with(O_WRONLY | O_CREAT | O_APPEND, 0666, path, error);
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

// The lock is on one byte of the folder, chosen by the name, so a killed run leaves no lock file.
// A folder takes only shared locks: each run takes one, and then looks for another's.
Handle reserve(const fs::path& path, bool& taken) {
  taken = false;
  std::error_code error;
  const Handle folder = open_to_read(path.parent_path() / ".", error);
  if (error) return no_file;
  struct flock byte {};
  byte.l_type = F_RDLCK;
  byte.l_start = static_cast<off_t>(std::hash<std::string>{}(path.filename().string()) >> 2);
  byte.l_len = 1;
  if (fcntl(folder, F_OFD_SETLK, &byte) == 0) {
    byte.l_type = F_WRLCK;
    taken = fcntl(folder, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
    if (!taken) return folder;
  }
  close(folder);
  return no_file;
}

bool is_read_only(const fs::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 &&
         ((status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 || access(path.c_str(), W_OK) != 0);
}

bool is_terminal(Handle file) { return isatty(file) == 1; }

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || descriptor_named(path);
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

int process_id() { return getpid(); }
bool has_ended(int process) { return kill(process, 0) != 0 && errno == ESRCH; }

}  // namespace convlet::os
