#include "runtime/system/machine.h"

#include <windows.h>
// psapi.h must come after windows.h.
#include <psapi.h>

#include <algorithm>
#include <bit>

namespace convlet {
namespace {

MEMORYSTATUSEX memory_status() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return status;
}

}  // namespace

int usable_cores(const std::filesystem::path& /*root*/) {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return std::max(1, std::popcount(allowed));
}

std::size_t usable_memory(const std::filesystem::path& /*root*/) {
  return memory_status().ullTotalPhys;
}

// Windows grants only what the memory and the paging file could hold.
std::size_t obtainable_memory() {
  const MEMORYSTATUSEX status = memory_status();
  return std::min(status.ullAvailPhys, status.ullAvailPageFile) + resident_bytes();
}

std::size_t resident_bytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return counters.WorkingSetSize;
}

// Windows gives large pages only to a process with a special privilege.
void prefer_large_pages(void* /*block*/, std::size_t /*bytes*/) {}

bool allow_amx() { return false; }

}  // namespace convlet
