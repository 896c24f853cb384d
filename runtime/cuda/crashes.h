// After an illegal address or a watchdog's timeout, every later call of the process fails. What is
// known of such a crash is kept here, so that neither this process nor the next run repeats it.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "runtime/cuda/card.h"
#include "runtime/plan/device.h"

namespace convlet::cuda {

/// `error` is the first failure after the crash. Its kernel, if it names one, is the cause.
void record_crash(int ordinal, const Card& card, const std::string& job, const DeviceError& error);

/// What crashed this card in this process. Empty if nothing has.
std::string crash_in_this_process(int ordinal);

/// The ids of the kernels that have crashed a card of this kind, and the file that lists them.
std::set<std::string> crashed_kernels(const Card& card);
std::filesystem::path crash_file(const Card& card);

/// Whether the last run of this job crashed in an unknown kernel. It is true in only one process,
/// which should wait for each kernel.
bool must_find_crash(const Card& card, const std::string& job);

}  // namespace convlet::cuda
