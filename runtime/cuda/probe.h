// A broken library may abort, fault or hang when it is loaded or first used. So each is tried in a
// child process, which runs a small network on it and checks the numbers (model/inspect/probe.cpp).
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/cuda/card.h"
#include "runtime/cuda/cuda_device.h"

namespace convlet::cuda {

struct ProbeResult {
  std::string error;  // empty if all went well
  std::string driver_path;
  Card card;
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  std::string version;  // of the highest library in the setup

  /// One line, which can be found among whatever the libraries print.
  std::string to_text() const;
};

/// With no driver in `setup`, the libraries are only loaded. A good result is remembered for as
/// long as the files and the driver stay the same, and is used unless a `fresh` one is wanted.
ProbeResult run_probe(const std::string& program, const Setup& setup, bool fresh);

/// In the child: what run_probe asked for.
Setup setup_from_arguments(const std::vector<std::string>& arguments);

}  // namespace convlet::cuda
