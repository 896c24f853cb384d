#include "runtime/system/shared_library.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <cstring>
#include <fstream>

#include "runtime/system/text.h"

namespace convlet {

SharedLibrary::SharedLibrary(const std::string& path)
    : handle_(dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)),
      error_(handle_ == nullptr ? dlerror() : "") {
  if (handle_ != nullptr) return;
  // dlopen has no error codes, so glibc's message is parsed.
  const std::size_t name_end = error_.find(": cannot open shared object file");
  if (contains(error_, "Cannot allocate memory") || contains(error_, "failed to map segment")) {
    fault_ = LoadFault::no_memory;
  } else if (name_end == std::string::npos) {
    fault_ = LoadFault::other;
  } else if (error_.substr(0, name_end) == path) {
    fault_ = LoadFault::absent;
  } else {
    fault_ = LoadFault::dependency_absent;
    dependency_ = error_.substr(0, name_end);
  }
}

std::string SharedLibrary::file_of(void* handle) {
  const link_map* loaded = nullptr;
  return dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : "";
}

std::string SharedLibrary::loaded_file(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr ? file_of(handle) : "";
}

void* SharedLibrary::symbol(const char* name) const { return dlsym(handle_, name); }

bool is_cut_short(const std::filesystem::path& library) {
  std::ifstream file(library, std::ios::binary);
  const auto read = [&](auto& record, std::uint64_t offset) {
    return file.seekg(static_cast<std::streamoff>(offset))
        .read(reinterpret_cast<char*>(&record), sizeof record)
        .good();
  };
  Elf64_Ehdr header{};
  if (!read(header, 0)) return file.is_open();
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
    return false;  // the loader will say what it is
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    char last_byte = 0;
    if (!read(segment, header.e_phoff + i * sizeof segment)) return true;
    if (segment.p_filesz > 0 && !read(last_byte, segment.p_offset + segment.p_filesz - 1))
      return true;
  }
  return false;
}

}  // namespace convlet
