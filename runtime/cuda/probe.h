// A broken library may abort, fault or hang when it is loaded or first used. So each is tried in a
// child process, which runs a small network on it and checks the numbers (model/check/probe.cpp).
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "convlet/device.h"
#include "runtime/cuda/card.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/cuda/fault.h"

namespace convlet::cuda {

struct ProbeResult {
  Fault fault = Fault::none;
  std::string error;  // the fault, in words
  std::string driver_path;
  int cards = 0;  // that the driver sees
  Card card;
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  std::string version;  // of the highest library in the setup
  int cudnn_cuda = 0;   // the major version of CUDA that cuDNN was built for

  bool works() const { return fault == Fault::none; }
  void set_fault(Fault kind, std::string words) {
    fault = kind;
    error = std::move(words);
  }
  /// One line, which can be found among whatever the libraries print.
  std::string to_text() const;
};

/// The program that is run as the child, and its leading arguments.
std::vector<std::string> probe_command(const DeviceOptions& options);

/// With no driver in `setup`, the libraries are only loaded. A good result is remembered for as
/// long as the files and the driver stay the same, and a fault for as long as the process lives.
/// Neither is used if a `fresh` result is wanted.
ProbeResult run_probe(const std::vector<std::string>& command, const Setup& setup, bool fresh);

/// In the child: what run_probe asked for.
Setup setup_from_arguments(const std::vector<std::string>& arguments);

}  // namespace convlet::cuda
