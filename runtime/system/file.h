#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "runtime/system/os_file.h"

namespace convlet {

/// An open file. It is read at any place, by any number of threads, and written at its end.
class File {
 public:
  /// Fails with the cause if it is missing, a folder or a pipe.
  static File open(const std::filesystem::path& path);
  /// A temporary file with no name, which is deleted when the process ends in any way.
  static File scratch(const std::filesystem::path& folder);
  /// For reading bytes that are in memory as if they were a file of this name.
  static File in_memory(std::string name, std::shared_ptr<const std::string> bytes);

  File(File&& other) noexcept;
  File& operator=(File other) noexcept;
  ~File();

  const std::string& name() const { return name_; }
  std::size_t size() const { return size_; }
  void read(std::size_t offset, std::span<std::byte> to) const;
  /// Fewer bytes if the file ends first.
  std::string text(std::size_t offset, std::size_t size) const;
  void append(std::string_view bytes);

 private:
  friend class Replacement;
  explicit File(std::string name) : name_(std::move(name)) {}

  os::Handle handle_ = os::no_file;
  std::string name_;  // for messages
  std::size_t size_ = 0;
  std::shared_ptr<const std::string> bytes_;  // in place of a handle
};

/// A file that is written beside its target, and takes the target's place only once it is whole.
/// A read-only target is refused. A pipe or a device is written to directly.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& target);
  /// Appends to what `partial` holds. Unless it commits, it leaves that file for the next attempt.
  Replacement(const std::filesystem::path& target, std::filesystem::path partial);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  void append(std::string_view bytes);
  std::size_t size() const { return file_.size(); }
  /// For a library that writes by name.
  const std::filesystem::path& path() const { return path_; }
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path path_;
  File file_;
  bool temporary_ = false;
  bool on_terminal_ = false;
};

/// Writes atomically, by a Replacement: `path` is always either the old file or the new one.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Fails as replace_file would, but changes nothing: for use before long work.
void check_writable(const std::filesystem::path& path);

/// The whole of a file. Fails before reading if it has more than `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

/// If a file's first bytes show a failed download, says so and what to do. Otherwise empty.
std::string_view failed_download(std::string_view start);

inline std::string_view as_text(const auto& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace convlet
