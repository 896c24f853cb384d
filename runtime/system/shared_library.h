#pragma once

#include <filesystem>
#include <string>

#include "runtime/system/platform.h"

namespace convlet {

/// What follows the path in the error of a library that is not there.
constexpr const char* no_such_library =
    on_windows ? ": there is no such DLL" : ": cannot open shared object file";

/// A library loaded at run time. It stays loaded, since NVIDIA's cannot be unloaded safely.
class SharedLibrary {
 public:
  /// A bare name is sought where the system seeks it. On failure, error() says why.
  explicit SharedLibrary(const std::string& path);

  const std::string& error() const { return error_; }
  /// Where it was found.
  std::string path() const;
  /// Null if there is none.
  void* symbol(const char* name) const;

 private:
  void* handle_;
  std::string error_;
};

/// Whether a library's file ends before its header says. Loading such a file would crash.
bool is_cut_short(const std::filesystem::path& library);

}  // namespace convlet
