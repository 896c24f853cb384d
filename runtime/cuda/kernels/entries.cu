// The one file that is compiled for the GPU: an entry point for each kernel.
#include "runtime/cuda/kernels/all.h"

namespace convlet::cuda {

#define CONVLET_ENTRY(name, Type)                                             \
  extern "C" __attribute__((global)) void convlet_##name(const Type kernel) { \
    int block = 0;                                                            \
    asm("mov.u32 %0, %%ctaid.x;" : "=r"(block));                              \
    kernel.run(block);                                                        \
  }
CONVLET_KERNELS(CONVLET_ENTRY)

}  // namespace convlet::cuda
