// Prevents an output from overwriting an input, or the output of another run.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "runtime/system/os_file.h"

namespace convlet {

/// Reserves a path for one writer on this machine. The system frees it if the process dies.
class OutputLock {
 public:
  explicit OutputLock(const std::filesystem::path& path);
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;
  ~OutputLock();

  /// Whether another lock had the path first.
  bool refused() const { return refused_; }

 private:
  bool refused_ = false;
  os::Handle handle_;
};

/// The canonical form of a path, which need not exist.
std::filesystem::path real_path(const std::filesystem::path& path);

/// Fails if `output` is the same file as one of `inputs`, by whatever name or link.
void check_not_an_input(const std::filesystem::path& output, std::span<const std::string> inputs);

}  // namespace convlet
