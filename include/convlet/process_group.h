/// Several processes, on one machine or many, that share the work of one call.
#pragma once

#include <span>

namespace convlet {

/// Put one in DeviceOptions::processes, and make the same call in every process, with the same
/// model, data and options. train(), and Model's predict, evaluate and calibrate, then divide the
/// images among the processes, and each gets the whole result. Only rank 0 writes the checkpoint.
/// The library does no networking itself: cli/mpi_group.cpp implements this class on MPI. If a call
/// throws in one process, the others keep waiting, and must be ended.
class ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  virtual int rank() const = 0;  ///< this process's, from 0
  virtual int size() const = 0;
  /// This process's number among those on its machine, which chooses its card.
  virtual int local_rank() const { return rank(); }

  /// An all-reduce: each value becomes its sum over all the processes, with the same bits in each.
  virtual void sum(std::span<float> values) = 0;
  virtual void sum(std::span<double> values) = 0;
};

}  // namespace convlet
