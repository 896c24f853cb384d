#include "runtime/plan/arena.h"

#include <algorithm>
#include <vector>

#include "runtime/graph/tensor_type.h"

namespace convlet {

// Largest first, each in the lowest gap that holds it. The best packing is NP-hard; this one is
// seldom far above the bytes that are alive at once.
std::size_t place_in_arena(std::span<Tenant> tenants) {
  std::vector<Tenant*> waiting;
  for (Tenant& tenant : tenants)
    if (tenant.bytes > 0) waiting.push_back(&tenant);
  std::ranges::stable_sort(waiting, std::greater{}, &Tenant::bytes);

  std::vector<const Tenant*> placed;  // by offset
  std::size_t size = 0;
  for (Tenant* tenant : waiting) {
    tenant->offset = 0;
    for (const Tenant* other : placed) {
      if (other->last < tenant->first || tenant->last < other->first) continue;
      if (tenant->offset + tenant->bytes <= other->offset) break;
      tenant->offset =
          std::max(tenant->offset, round_up(other->offset + other->bytes, arena_alignment));
    }
    placed.insert(std::ranges::upper_bound(placed, tenant->offset, {}, &Tenant::offset), tenant);
    size = std::max(size, tenant->offset + tenant->bytes);
  }
  return size;
}

}  // namespace convlet
