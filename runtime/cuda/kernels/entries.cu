// The one file that is compiled for the GPU: an entry point for each kernel.
#include "runtime/cuda/kernels/all.h"

namespace convlet::cuda {
namespace {

/// How many of a kernel's blocks must fit a multiprocessor, or 0 for no bound. Without
/// a bound, a large tile takes so many registers that only one block fits, and sm_53 and sm_62
/// cannot launch it at all.
template <class Kernel>
constexpr int resident_blocks = 0;
template <class Pass, int Rows, int Columns>
constexpr int resident_blocks<TiledConv<Pass, Rows, Columns>> = (Rows * Columns > 64 * 64 ? 2 : 0);
/// With two, this one would spill registers all through its main loop.
template <>
constexpr int resident_blocks<NarrowTiles<GradWeight>> = 1;

template <class Kernel>
constexpr int bounded_threads = resident_blocks<Kernel> > 0 ? block_threads : 0;

}  // namespace

#define CONVLET_ENTRY(name, Type)                                                             \
  extern "C" __attribute__((                                                                  \
      global, launch_bounds(bounded_threads<Type>,                                            \
                            resident_blocks<Type>))) void convlet_##name(const Type kernel) { \
    int block = 0;                                                                            \
    asm("mov.u32 %0, %%ctaid.x;" : "=r"(block));                                              \
    kernel.run(block);                                                                        \
  }
CONVLET_KERNELS(CONVLET_ENTRY)

}  // namespace convlet::cuda
