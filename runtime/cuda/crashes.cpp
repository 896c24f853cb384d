#include "runtime/cuda/crashes.h"

#include <fmt/core.h>

#include <map>
#include <sstream>

#include "runtime/system/cache.h"
#include "runtime/system/fork.h"
#include "runtime/system/text.h"

namespace convlet::cuda {
namespace {

std::string crash_key(const std::string& what, const Card& card) {
  return fmt::format("{} on {} with a driver for CUDA {}, by Convlet {}", what, card.name,
                     card.driver_cuda, CONVLET_VERSION);
}
std::string kernels_key(const Card& card) { return crash_key("kernels that crash", card); }
std::string unknown_key(const Card& card, const std::string& job) {
  return crash_key("a crash in an unknown kernel of job " + job, card);
}

// Guarded by fork_safe_mutex().
std::map<int, std::string> first_crashes;
std::set<std::string> jobs_being_watched;

}  // namespace

void record_crash(int ordinal, const Card& card, const std::string& job, const DeviceError& error) {
  // A watchdog stops a kernel only on shapes that are large enough.
  const std::string kernel =
      error.kernel + (contains(error.what(), "LAUNCH_TIMEOUT") ? error.shapes : "");
  const std::string cause =
      error.kernel.empty()
          ? fmt::format("it crashed ({})", error.what())
          : fmt::format("the kernel {} crashed it ({}), and later runs will avoid that kernel",
                        kernel, error.what());
  if (const std::scoped_lock lock(fork_safe_mutex()); !first_crashes.emplace(ordinal, cause).second)
    return;
  if (error.kernel.empty())
    remember(unknown_key(card, job), "yes");
  else
    remember(kernels_key(card),
             recall(kernels_key(card), measurement_life).value_or("") + kernel + "\n");
}

std::string crash_in_this_process(int ordinal) {
  const std::scoped_lock lock(fork_safe_mutex());
  return first_crashes.contains(ordinal) ? first_crashes.at(ordinal) : "";
}

std::set<std::string> crashed_kernels(const Card& card) {
  std::set<std::string> kernels;
  std::istringstream lines(recall(kernels_key(card), measurement_life).value_or(""));
  for (std::string line; std::getline(lines, line);) kernels.insert(line);
  return kernels;
}

std::filesystem::path crash_file(const Card& card) { return cache_file(kernels_key(card)); }

bool must_find_crash(const Card& card, const std::string& job) {
  const std::string key = unknown_key(card, job);
  const bool is_unsolved = recall(key, measurement_life) == "yes";
  if (is_unsolved) remember(key, "");
  const std::scoped_lock lock(fork_safe_mutex());
  if (is_unsolved) jobs_being_watched.insert(key);
  return jobs_being_watched.contains(key);
}

}  // namespace convlet::cuda
