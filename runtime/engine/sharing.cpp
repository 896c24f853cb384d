#include "runtime/engine/sharing.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/system/fail.h"

namespace convlet {

Share::Share(const Team* team, int whole) {
  const int rank = team != nullptr ? team->rank() : 0;
  const int each = whole / ranks_in(team);
  const int left_over = whole % ranks_in(team);
  first = rank * each + std::min(rank, left_over);
  count = each + (rank < left_over ? 1 : 0);
}

std::uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

bool any_rank(Team* team, bool value) {
  std::array count{value ? 1.0 : 0.0};
  if (team != nullptr) team->sum(count);
  return count[0] > 0;
}

void require_same(Team* team, std::string_view value, std::string_view what) {
  if (team == nullptr) return;
  std::vector<double> checksums(team->size());
  checksums[team->rank()] = checksum_of(value);
  team->sum(checksums);
  for (int rank = 1; rank < team->size(); ++rank)
    if (checksums[rank] != checksums[0])
      fail(
          "ranks 0 and {} differ in {}; give every rank the same flags, and the same files, as a "
          "shared folder does",
          rank, what);
}

}  // namespace convlet
