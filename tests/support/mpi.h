#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace convlet::test {

constexpr bool built_with_mpi = !std::string_view(CONVLET_MPIRUN).empty();

/// A prefix for convlet_run. The variables are for Open MPI, which also leaks.
inline std::string mpirun(int ranks) {
  return fmt::format(
      "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
      "OMPI_MCA_rmaps_base_oversubscribe=1 "
      "OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 OMPI_MCA_mpi_yield_when_idle=1 "
      "OMPI_MCA_btl_vader_single_copy_mechanism=none "
      // Runs that share this folder can remove it under each other.
      "OMPI_MCA_orte_top_session_dir=/tmp/convlet-mpi-$$ "
      "ASAN_OPTIONS=detect_leaks=0 '" CONVLET_MPIRUN "' -n {}",
      ranks);
}

}  // namespace convlet::test
