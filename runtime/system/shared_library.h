#pragma once

#include <filesystem>
#include <string>

namespace convlet {

enum class LoadFault { none, absent, dependency_absent, no_memory, small_paging_file, other };

/// A library loaded at run time. It stays loaded, since NVIDIA's cannot be unloaded safely.
class SharedLibrary {
 public:
  /// A bare name is sought where the system seeks it. On failure, error() says why.
  explicit SharedLibrary(const std::string& path);

  /// The file that this process has loaded under a library's bare name. Empty if there is none.
  static std::string loaded_file(const std::string& name);

  const std::string& error() const { return error_; }
  LoadFault fault() const { return fault_; }
  /// With LoadFault::dependency_absent, the name of the file, if it is known.
  const std::string& dependency() const { return dependency_; }
  /// Where it was found.
  std::string path() const { return file_of(handle_); }
  /// Null if there is none.
  void* symbol(const char* name) const;

 private:
  static std::string file_of(void* handle);

  void* handle_;
  std::string error_;
  LoadFault fault_ = LoadFault::none;
  std::string dependency_;
};

/// Whether a library's file ends before its header says. Loading such a file would crash.
bool is_cut_short(const std::filesystem::path& library);

}  // namespace convlet
