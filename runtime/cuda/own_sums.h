// Launching ColumnSums.
#pragma once

#include <algorithm>
#include <bit>

#include "runtime/cuda/gpu.h"

namespace convlet::cuda {

inline Bands bands_of(int rows, int columns, int band_rows) {
  const int width_bits = std::min<int>(5, std::bit_width(static_cast<unsigned>(columns - 1)));
  return {rows,       columns,
          band_rows,  divide_up(rows, band_rows),
          width_bits, divide_up(columns, 1 << width_bits)};
}

/// `terms` makes the kernel's terms from the buffers.
template <class MakeTerms>
Kernel sums_kernel(const Gpu& gpu, const std::string& name, Bands bands, bool merges,
                   MakeTerms terms) {
  using Sums = ColumnSums<decltype(terms(Buffers{}))>;
  const int across = bands.column_blocks.value();
  const auto run = [=, &gpu](const Buffers& buffers) {
    Sums kernel{bands, terms(buffers)};
    if (merges) {
      kernel.bands.partial_sums = static_cast<float*>(buffers.workspace);
      kernel.bands.arrivals = gpu.arrivals();
    }
    gpu.launch(kernel, bands.count * across);
  };
  const std::size_t bytes = merges ? sizeof(typename Sums::Total) * bands.count * bands.columns : 0;
  return {.name = name,
          .workspace_bytes = bytes,
          .run = run,
          .joins = Gpu::is_job<Sums> ? Joins::beside : Joins::never};
}

/// Offers two kernels: one with as many bands as fill the card, and one with a single band, which
/// needs no workspace.
void offer_sums(const Gpu& gpu, const std::string& name, int rows, int columns, const auto& terms,
                std::vector<Kernel>& kernels) {
  const Bands whole = bands_of(rows, columns, rows);
  const int across = whole.column_blocks.value();
  const int least_rows = 16 * (block_threads >> whole.width_bits);
  const int bands = std::min(rows / least_rows, 4 * gpu.card().processors / across);
  if (bands > 1 && across <= Gpu::arrivals_per_job)
    kernels.push_back(sums_kernel(gpu, name + ", in bands",
                                  bands_of(rows, columns, divide_up(rows, bands)), true, terms));
  kernels.push_back(sums_kernel(gpu, name, whole, false, terms));
  kernels.back().last_resort = bands > 1;
}

}  // namespace convlet::cuda
