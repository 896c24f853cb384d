// What the double of the driver needs of the operating system.
#pragma once

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

#include <fstream>
#include <string>

namespace gpu_double {

#ifdef _WIN32
inline void* map_pages(std::size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}
inline void unmap_pages(void* pages, std::size_t /*bytes*/) { VirtualFree(pages, 0, MEM_RELEASE); }
inline void allow_access(void* pages, std::size_t bytes, bool allowed) {
  DWORD before = 0;
  VirtualProtect(pages, bytes, allowed ? PAGE_READWRITE : PAGE_NOACCESS, &before);
}
inline std::string command_line() { return GetCommandLineA(); }
#else
inline void* map_pages(std::size_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
inline void unmap_pages(void* pages, std::size_t bytes) { munmap(pages, bytes); }
inline void allow_access(void* pages, std::size_t bytes, bool allowed) {
  mprotect(pages, bytes, allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
}
inline std::string command_line() {
  std::string command;
  std::getline(std::ifstream("/proc/self/cmdline"), command);
  return command;
}
#endif

}  // namespace gpu_double
