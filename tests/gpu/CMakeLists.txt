# The doubles and the contract test need NVIDIA's headers: a toolkit's, or those in pip's packages.
get_filename_component(python_root "$ENV{CONVLET_PYTHON}/../.." ABSOLUTE)
file(GLOB pip_packages ${python_root}/lib/python3*/site-packages/nvidia/*)
set(hints HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda ${pip_packages} PATH_SUFFIXES include)
foreach(header cuda.h cublas_v2.h cudnn.h crt/host_defines.h)
  string(MAKE_C_IDENTIFIER CONVLET_FOLDER_OF_${header} folder)
  find_path(${folder} ${header} ${hints})
  list(APPEND nvidia_headers ${${folder}})
endforeach()

if(nvidia_headers MATCHES NOTFOUND OR NOT CONVLET_HAS_CUDA_KERNELS)
  add_test(NAME Gpu.needs_NVIDIAs_headers_and_a_kernel_compiler COMMAND sh -c "exit 77")
  set_tests_properties(Gpu.needs_NVIDIAs_headers_and_a_kernel_compiler PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

function(convlet_with_nvidia_headers target)
  target_include_directories(${target} SYSTEM PRIVATE ${nvidia_headers})
  target_compile_options(${target} PRIVATE -Wno-deprecated-declarations)
endfunction()

foreach(double driver cublas cudnn part)
  add_library(double_${double} SHARED doubles/${double}.cpp)
  convlet_target(double_${double})
  convlet_with_nvidia_headers(double_${double})
  target_compile_options(double_${double} PRIVATE -O2)
  list(APPEND double_paths DOUBLE_${double}="$<TARGET_FILE:double_${double}>")
endforeach()
# Under the real driver's name, as the other two find it by that.
set_target_properties(double_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(double_part PROPERTIES NO_SONAME ON)
target_link_libraries(double_cublas PRIVATE double_driver)
target_link_libraries(double_cudnn PRIVATE double_driver)

find_program(CONVLET_PTXAS ptxas HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda ${pip_packages} PATH_SUFFIXES bin)
find_file(CONVLET_DRIVER_STUB libcuda.so HINTS ${CONVLET_FOLDER_OF_cuda_h}/.. PATH_SUFFIXES lib/stubs lib64/stubs NO_DEFAULT_PATH)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(convlet_gpu_tests ${sources})
convlet_test_program(convlet_gpu_tests)
convlet_with_nvidia_headers(convlet_gpu_tests)
target_compile_definitions(convlet_gpu_tests PRIVATE ${double_paths}
  CONVLET_PTX="${CONVLET_PTX}" CONVLET_PTXAS="${CONVLET_PTXAS}" CONVLET_DRIVER_STUB="${CONVLET_DRIVER_STUB}")
add_dependencies(convlet_gpu_tests double_cublas double_cudnn double_part)
