// The processes that mpirun started, if it did. Only rank 0 prints results and writes files.
#pragma once

#include "convlet/device.h"

namespace convlet::cli {

bool has_mpi();

/// Fails if there are several ranks and this build has no MPI.
void join_processes();
/// With a status other than 0, this ends every rank.
void leave_processes(int status);

/// 0 without MPI.
int rank();

/// Adds the process group. Ranks on the same machine divide its cores between them.
DeviceOptions with_processes(DeviceOptions options);

}  // namespace convlet::cli
