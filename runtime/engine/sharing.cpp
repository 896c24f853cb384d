#include "runtime/engine/sharing.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/system/fail.h"

namespace convlet {

Share::Share(const ProcessGroup* processes, int whole) {
  const int rank = processes != nullptr ? processes->rank() : 0;
  const int each = whole / ranks_in(processes);
  const int left_over = whole % ranks_in(processes);
  first = rank * each + std::min(rank, left_over);
  count = each + (rank < left_over ? 1 : 0);
}

std::uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

bool any_rank(ProcessGroup* processes, bool value) {
  std::array count{value ? 1.0 : 0.0};
  if (processes != nullptr) processes->sum(count);
  return count[0] > 0;
}

void require_same(ProcessGroup* processes, std::string_view value, std::string_view what) {
  if (processes == nullptr) return;
  std::vector<double> checksums(processes->size());
  checksums[processes->rank()] = checksum_of(value);
  processes->sum(checksums);
  for (int rank = 1; rank < processes->size(); ++rank)
    if (checksums[rank] != checksums[0])
      fail(
          "ranks 0 and {} differ in {}; give every rank the same flags, and the same files, as a "
          "shared folder does",
          rank, what);
}

}  // namespace convlet
