# Compiles runtime/cpu/kernels once for each instruction set, each time in namespaces of its own.
file(GLOB kernel_sources CONFIGURE_DEPENDS runtime/cpu/kernels/*.cpp)

function(convlet_cpu_kernels name)
  set(target convlet_kernels_${name})
  add_library(${target} OBJECT ${kernel_sources})
  convlet_library_target(${target})
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE
    CONVLET_ISA=${name} Eigen=Eigen_${name} EIGEN_MPL2_ONLY EIGEN_NO_IO EIGEN_NO_DEBUG)
  # Optimized in every build: a shared inline function that is not inlined would be compiled with
  # these instructions, and the linker might keep that copy for all callers.
  target_compile_options(${target} PRIVATE
    ${ARGN} $<IF:$<BOOL:${CONVLET_SANITIZE}>,-O1,-O3> -ffp-contract=fast -Wno-ignored-attributes
    # GCC 12 reports the deliberately undefined vectors in its own intrinsics.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  if(CONVLET_SANITIZE)
    # Marking where each vector's scope ends would keep them all out of the registers.
    target_compile_options(${target} PRIVATE -fno-sanitize-address-use-after-scope)
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CONVLET_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_sources(convlet_core PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

convlet_cpu_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  convlet_cpu_kernels(avx2 -mavx2 -mfma)
  if(CONVLET_SANITIZE AND EXISTS /proc/cpuinfo)
    file(STRINGS /proc/cpuinfo avx512_lines REGEX avx512f)
  endif()
  if(CONVLET_SANITIZE AND NOT avx512_lines)
    # A sanitizer checks only what runs, and this machine cannot run the copy that is slowest to build.
    set(no_kernels ${PROJECT_BINARY_DIR}/embedded/no_avx512.cpp)
    file(CONFIGURE OUTPUT ${no_kernels} CONTENT
      "#include \"runtime/cpu/offers.h\"\nconst convlet::cpu::KernelSet convlet::cpu::avx512::kernel_set{};\n")
    target_sources(convlet_core PRIVATE ${no_kernels})
  else()
    # The compiler uses bf16 and AMX only where the source asks, which is behind a test of the CPU.
    convlet_cpu_kernels(avx512
      -mavx512f -mavx512dq -mavx512vl -mavx512bw -mavx512bf16 -mamx-tile -mamx-bf16 -mfma
      -mprefer-vector-width=512)
  endif()
endif()
