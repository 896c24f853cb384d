#include "runtime/cuda/crashes.h"

#include <fmt/core.h>

#include <map>
#include <sstream>

#include "runtime/system/cache.h"
#include "runtime/system/fork.h"

namespace convlet::cuda {
namespace {

std::string crash_key(const char* what, const Card& card) {
  return fmt::format("{} on {} with a driver for CUDA {}, by Convlet {}", what, card.name,
                     card.driver_cuda, CONVLET_VERSION);
}
std::string kernels_key(const Card& card) { return crash_key("kernels that crash", card); }
std::string unknown_key(const Card& card) {
  return crash_key("a crash in an unknown kernel", card);
}

// Guarded by fork_safe_mutex().
std::map<int, std::string> first_crashes;
std::set<std::string> cards_being_watched;

}  // namespace

void record_crash(int ordinal, const Card& card, const DeviceError& error) {
  const std::string cause =
      error.kernel.empty()
          ? fmt::format("it crashed ({})", error.what())
          : fmt::format("the kernel {} crashed it ({}), and later runs will avoid that kernel",
                        error.kernel, error.what());
  if (const std::scoped_lock lock(fork_safe_mutex()); !first_crashes.emplace(ordinal, cause).second)
    return;
  if (error.kernel.empty())
    remember(unknown_key(card), "yes");
  else
    remember(kernels_key(card),
             recall(kernels_key(card), measurement_life).value_or("") + error.kernel + "\n");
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

bool must_find_crash(const Card& card) {
  const bool is_open = recall(unknown_key(card), measurement_life) == "yes";
  if (is_open) remember(unknown_key(card), "");
  const std::scoped_lock lock(fork_safe_mutex());
  if (is_open) cards_being_watched.insert(card.name);
  return cards_being_watched.contains(card.name);
}

}  // namespace convlet::cuda
