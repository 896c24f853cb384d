#include "runtime/system/machine.h"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include <sys/mman.h>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace convlet {
namespace {

namespace fs = std::filesystem;

/// The folders of this process's cgroup for a controller, and those above it: all limits apply.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "id:controllers:path". Version 2 names no controllers.
  for (std::string id, names, path; std::getline(groups, id, ':') &&
                                    std::getline(groups, names, ':') &&
                                    std::getline(groups, path);) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos)
      continue;
    fs::path folder = root / "sys/fs/cgroup" / (names.empty() ? "" : controller);
    folders.push_back(folder);
    for (const fs::path& part : fs::path(path).relative_path()) folders.push_back(folder /= part);
  }
  return folders;
}

/// The number at `index` in a file, or 0 where there is none, as with "max".
double read_number(const fs::path& file, int index = 0) {
  std::ifstream in(file);
  double number = 0;
  for (int i = 0; i <= index; ++i)
    if (!(in >> number)) return 0;
  return number;
}

double page_bytes() { return static_cast<double>(sysconf(_SC_PAGESIZE)); }

}  // namespace

int usable_cores(const fs::path& root) {
  double cores = std::thread::hardware_concurrency();
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);

  const auto apply = [&](double quota, double period) {
    if (quota > 0 && period > 0) cores = std::min(cores, std::ceil(quota / period));
  };
  for (const fs::path& folder : cgroup_folders(root, "cpu")) {
    apply(read_number(folder / "cpu.max"), read_number(folder / "cpu.max", 1));
    apply(read_number(folder / "cpu.cfs_quota_us"), read_number(folder / "cpu.cfs_period_us"));
  }
  return std::max(1, static_cast<int>(cores));
}

std::size_t usable_memory(const fs::path& root) {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * page_bytes();
  for (const fs::path& folder : cgroup_folders(root, "memory"))
    for (const char* file : {"memory.max", "memory.limit_in_bytes"})
      if (const double limit = read_number(folder / file); limit > 0)
        bytes = std::min(bytes, limit);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
  return static_cast<std::size_t>(bytes);
}

std::size_t obtainable_memory() {
  std::ifstream figures("/proc/meminfo");
  std::size_t kibibytes = 0;
  for (std::string word; figures >> word;)
    if (word == "MemAvailable:" && figures >> kibibytes)
      return std::min(usable_memory(), kibibytes * 1024 + resident_bytes());
  return usable_memory();
}

std::size_t resident_bytes() {
#ifdef __GLIBC__
  malloc_trim(0);  // or freed memory would count
#endif
  return static_cast<std::size_t>(read_number("/proc/self/statm", 1) * page_bytes());
}

void prefer_large_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = 2 << 20;
  if (std::align(page, page, block, bytes) != nullptr)
    madvise(block, bytes / page * page, MADV_HUGEPAGE);
#endif
}

bool allow_amx() {
#ifdef SYS_arch_prctl
  constexpr int request_permission = 0x1023, tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

}  // namespace convlet
