// What the operating system lets this process use.
#pragma once

#include <cstddef>
#include <filesystem>

namespace convlet {

/// The cores that the affinity mask and the cgroup's quota allow. `root` stands for / in tests.
int usable_cores(const std::filesystem::path& root = "/");
/// For an option where 0 stands for all the usable cores.
inline int threads_or_cores(int threads) { return threads > 0 ? threads : usable_cores(); }

/// The machine's memory, or the cgroup's limit or `ulimit -v` if that is lower.
std::size_t usable_memory(const std::filesystem::path& root = "/");

/// What this process could grow to now, without the system swapping or killing it.
std::size_t obtainable_memory();

/// The memory that this process holds now.
std::size_t resident_bytes();

/// Asks for huge pages for a block that is untouched so far, and will all be used. It is only a
/// hint.
void prefer_large_pages(void* block, std::size_t bytes);

/// Asks the system to let this process use AMX's tiles, and says whether it does.
bool allow_amx();

}  // namespace convlet
