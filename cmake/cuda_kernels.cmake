# Compiles runtime/cuda/kernels to PTX, which the driver translates for whatever card it has, and
# puts that into the library. clang's PTX loads from sm_30 up. nvcc's starts at its oldest target.
set(CONVLET_CUDA_COMPILER auto CACHE STRING "What compiles the GPU kernels: auto, none, or the path of clang++ or nvcc")

set(compiler ${CONVLET_CUDA_COMPILER})
if(compiler STREQUAL auto)
  find_program(CONVLET_CLANG NAMES clang++ clang++-19 clang++-18 clang++-17 clang++-16 clang++-15 clang++-14)
  find_program(CONVLET_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
  set(compiler none)
  if(CONVLET_CLANG)
    execute_process(COMMAND ${CONVLET_CLANG} -print-targets OUTPUT_VARIABLE targets ERROR_QUIET)
  endif()
  if(targets MATCHES nvptx64)
    set(compiler ${CONVLET_CLANG})
  elseif(CONVLET_NVCC)
    set(compiler ${CONVLET_NVCC})
  endif()
endif()

set(CONVLET_PTX ${PROJECT_BINARY_DIR}/kernels.ptx)
set(entries ${PROJECT_SOURCE_DIR}/runtime/cuda/kernels/entries.cu)
if(compiler STREQUAL none)
  message(WARNING "Neither clang nor nvcc compiles the GPU kernels, so this build runs only on the CPU")
  set(CONVLET_PTX ${PROJECT_BINARY_DIR}/no_kernels.ptx)
  file(TOUCH ${CONVLET_PTX})
else()
  if(compiler MATCHES "nvcc[^/]*$")
    set(flags -ptx --expt-relaxed-constexpr -Wno-deprecated-gpu-targets)
  else()
    # With no toolkit in sight, clang writes the oldest version of PTX, which every driver reads.
    set(flags -x cuda --cuda-device-only --cuda-gpu-arch=sm_30 -nocudainc -nocudalib
      --cuda-path=${PROJECT_BINARY_DIR}/no-toolkit -mllvm -inline-threshold=100000  # a tile passed to a real call could not stay in registers
      -Wall -Wextra $<$<BOOL:${CONVLET_WERROR}>:-Werror> -S)
  endif()
  file(GLOB headers CONFIGURE_DEPENDS runtime/cuda/kernels/*.h include/convlet/core/op_parts.h
    runtime/graph/random.h runtime/graph/upsampling.h)
  add_custom_command(OUTPUT ${CONVLET_PTX}
    COMMAND ${compiler} ${flags} -std=c++20 -O3 -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
      ${entries} -o ${CONVLET_PTX}
    DEPENDS ${entries} ${headers} VERBATIM COMMAND_EXPAND_LISTS)
  set(CONVLET_HAS_CUDA_KERNELS ON)
endif()
convlet_embed(convlet_core runtime/cuda/gpu.h convlet::cuda kernels_ptx ${CONVLET_PTX})
