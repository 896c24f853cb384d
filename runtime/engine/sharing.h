// How a ProcessGroup shares out images. A null process group is one process alone.
#pragma once

#include <cstdint>
#include <string_view>

#include "convlet/process_group.h"

namespace convlet {

inline int ranks_in(const ProcessGroup* processes) {
  return processes != nullptr ? processes->size() : 1;
}
inline bool leads(const ProcessGroup* processes) {
  return processes == nullptr || processes->rank() == 0;
}

/// This rank's consecutive part of `whole` images. It may be empty, and rank 0's is the largest.
struct Share {
  Share(const ProcessGroup* processes, int whole);

  int first = 0;
  int count = 0;
};

std::uint32_t checksum_of(std::string_view bytes);

/// Whether any rank gives true.
bool any_rank(ProcessGroup* processes, bool value);

/// Fails in every rank unless all give the same `value`. `what` names it in the message.
void require_same(ProcessGroup* processes, std::string_view value, std::string_view what);

}  // namespace convlet
