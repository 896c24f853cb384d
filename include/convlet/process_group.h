/// Several processes, on one machine or many, that share the work of one call.
#pragma once

#include <span>

namespace convlet {

/// Put one in DeviceOptions::processes, and make the same call in every process, with the same
/// model, data and options. train(), and Model's predict, evaluate and calibrate, then share out
/// the images, and every process gets the whole result. Only rank 0 writes the checkpoint.
///
/// The library knows no network. The command line implements this on MPI, in cli/mpi_group.cpp. If
/// a call throws in one process, the others are left waiting, and must be ended. Later releases
/// will add no function that a ProcessGroup must implement.
class ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  virtual int rank() const = 0;  ///< this process's, from 0
  virtual int size() const = 0;

  /// An all-reduce: each value becomes its sum over all the processes, with the same bits in each.
  virtual void sum(std::span<float> values) = 0;
  virtual void sum(std::span<double> values) = 0;
};

}  // namespace convlet
