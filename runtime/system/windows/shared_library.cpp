#include "runtime/system/shared_library.h"

#include <fmt/core.h>

#include <fstream>

#include "runtime/system/windows/handle.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

/// Windows gives the same error 126 whether a DLL is missing or one that it needs.
std::string missing_import(const fs::path& path) {
  const auto* image = reinterpret_cast<const char*>(
      LoadLibraryExW(path.c_str(), nullptr, DONT_RESOLVE_DLL_REFERENCES));
  if (image == nullptr) return {};
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(
      image + reinterpret_cast<const IMAGE_DOS_HEADER*>(image)->e_lfanew);
  const DWORD table =
      headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
  std::string missing;
  for (const auto* entry = reinterpret_cast<const IMAGE_IMPORT_DESCRIPTOR*>(image + table);
       table != 0 && entry->Name != 0 && missing.empty(); ++entry)
    if (std::error_code ignored; !fs::exists(path.parent_path() / (image + entry->Name), ignored) &&
                                 LoadLibraryA(image + entry->Name) == nullptr)
      missing = image + entry->Name;
  FreeLibrary(reinterpret_cast<HMODULE>(const_cast<char*>(image)));
  return missing;
}

/// While it lives, this folder is searched for DLLs in place of the current one. The setting is the
/// whole process's, and Python may have its own.
class DllFolder {
 public:
  explicit DllFolder(const fs::path& folder) {
    former_.resize(GetDllDirectoryW(former_.size(), former_.data()));
    SetDllDirectoryW(folder.c_str());
  }
  ~DllFolder() { SetDllDirectoryW(former_.c_str()); }
  DllFolder(const DllFolder&) = delete;
  DllFolder& operator=(const DllFolder&) = delete;

 private:
  std::wstring former_ = std::wstring(1 << 15, L'\0');
};

}  // namespace

SharedLibrary::SharedLibrary(const std::string& path) {
  const fs::path file = fs::path(path).make_preferred();
  const DllFolder searched(file.parent_path());
  handle_ = LoadLibraryExW(
      file.c_str(), nullptr,
      file.has_parent_path() ? LOAD_WITH_ALTERED_SEARCH_PATH : LOAD_LIBRARY_SEARCH_SYSTEM32);
  if (handle_ != nullptr) return;
  const std::error_code cause = os::last_error();
  if (cause.value() != ERROR_MOD_NOT_FOUND) {
    error_ = fmt::format("{}: error {} ({})", path, cause.value(), cause.message());
    fault_ =
        cause.value() == ERROR_COMMITMENT_LIMIT ? LoadFault::small_paging_file : LoadFault::other;
  } else if (std::error_code ignored; !file.has_parent_path() || !fs::exists(file, ignored)) {
    error_ = path + ": there is no such DLL";
    fault_ = LoadFault::absent;
  } else {
    fault_ = LoadFault::dependency_absent;
    dependency_ = missing_import(file);
    error_ = fmt::format("{} needs {}, which is missing", file.filename().string(),
                         dependency_.empty() ? "another DLL" : dependency_);
  }
}

std::string SharedLibrary::file_of(void* handle) {
  std::wstring name(1 << 15, L'\0');
  name.resize(GetModuleFileNameW(static_cast<HMODULE>(handle), name.data(), name.size()));
  return os::to_utf8(name);
}

std::string SharedLibrary::loaded_file(const std::string& name) {
  HMODULE handle = GetModuleHandleW(os::to_utf16(name).c_str());
  return handle != nullptr ? file_of(handle) : "";
}

void* SharedLibrary::symbol(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

bool is_cut_short(const fs::path& library) {
  std::ifstream file(library, std::ios::binary);
  const auto read = [&](auto& record, std::streamoff offset) {
    return file.seekg(offset).read(reinterpret_cast<char*>(&record), sizeof record).good();
  };
  IMAGE_DOS_HEADER start{};
  IMAGE_NT_HEADERS headers{};
  if (!read(start, 0)) return file.is_open();
  if (start.e_magic != IMAGE_DOS_SIGNATURE) return false;  // the loader will say what it is
  if (!read(headers, start.e_lfanew)) return true;
  const std::size_t table = start.e_lfanew + offsetof(IMAGE_NT_HEADERS, OptionalHeader) +
                            headers.FileHeader.SizeOfOptionalHeader;
  for (std::size_t i = 0; i < headers.FileHeader.NumberOfSections; ++i) {
    IMAGE_SECTION_HEADER section{};
    char last_byte = 0;
    if (!read(section, table + i * sizeof section)) return true;
    if (section.SizeOfRawData > 0 &&
        !read(last_byte, section.PointerToRawData + section.SizeOfRawData - 1))
      return true;
  }
  return false;
}

}  // namespace convlet
