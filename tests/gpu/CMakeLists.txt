# The doubles and the contract test need NVIDIA's headers: a toolkit's, or those in pip's packages.
get_filename_component(python_root "$ENV{CONVLET_PYTHON}/../.." ABSOLUTE)
file(GLOB pip_packages ${python_root}/lib/python3*/site-packages/nvidia/*)
set(hints HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda ${pip_packages} PATH_SUFFIXES include
  NO_CMAKE_FIND_ROOT_PATH)
foreach(header cuda.h cublas_v2.h cudnn.h crt/host_defines.h)
  string(MAKE_C_IDENTIFIER CONVLET_FOLDER_OF_${header} folder)
  find_path(${folder} ${header} ${hints})
  list(APPEND nvidia_headers ${${folder}})
endforeach()

if(nvidia_headers MATCHES NOTFOUND OR NOT CONVLET_HAS_CUDA_KERNELS)
  add_test(NAME Gpu.needs_NVIDIAs_headers_and_a_kernel_compiler
    COMMAND sh -c "echo SKIPPED: install clang, and run scripts/install-python; exit 77")
  set_tests_properties(Gpu.needs_NVIDIAs_headers_and_a_kernel_compiler PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

function(convlet_with_nvidia_headers target)
  target_include_directories(${target} SYSTEM PRIVATE ${nvidia_headers})
  target_compile_options(${target} PRIVATE -Wno-deprecated-declarations)
endfunction()

add_custom_target(doubles)
function(convlet_double name source)
  add_library(double_${name} SHARED doubles/${source}.cpp)
  convlet_target(double_${name})
  convlet_with_nvidia_headers(double_${name})
  target_compile_options(double_${name} PRIVATE -O2)
  target_compile_definitions(convlet_gpu_tests PRIVATE DOUBLE_${name}="$<TARGET_FILE:double_${name}>")
  add_dependencies(doubles double_${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cpp ${platform}/*.cpp)
add_executable(convlet_gpu_tests ${sources})
convlet_test_program(convlet_gpu_tests COST 50) # some take minutes, so they start early
convlet_with_nvidia_headers(convlet_gpu_tests)
add_dependencies(convlet_gpu_tests doubles)

add_library(ptx_interpreter STATIC doubles/ptx_parse.cpp doubles/ptx_run.cpp)
convlet_target(ptx_interpreter)
target_compile_options(ptx_interpreter PRIVATE -O2)
set_target_properties(ptx_interpreter PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(convlet_gpu_tests PRIVATE convlet_app_test_support ptx_interpreter)

foreach(double driver cublas cudnn part aborting)
  convlet_double(${double} ${double})
endforeach()
# Under the real driver's name, as the other two find it by that.
set_target_properties(double_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(double_part PROPERTIES NO_SONAME ON)
target_link_libraries(double_driver PRIVATE ptx_interpreter)
target_link_libraries(double_cublas PRIVATE double_driver)
target_link_libraries(double_cudnn PRIVATE double_driver)

if(WIN32)
  convlet_double(zlibwapi part)
  convlet_double(greedy greedy)
  target_link_libraries(double_greedy PRIVATE double_zlibwapi)
  set_target_properties(double_driver PROPERTIES PREFIX "" OUTPUT_NAME nvcuda)
  set_target_properties(double_zlibwapi PROPERTIES PREFIX "" OUTPUT_NAME zlibwapi)
endif()

# pip's comes first, as it is of CUDA 12 and knows the oldest cards. It may have been installed since the last search.
unset(CONVLET_PTXAS CACHE)
find_program(CONVLET_PTXAS ptxas HINTS ${pip_packages} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
find_file(CONVLET_DRIVER_STUB libcuda.so HINTS ${CONVLET_FOLDER_OF_cuda_h}/.. PATH_SUFFIXES lib/stubs lib64/stubs NO_DEFAULT_PATH)

target_compile_definitions(convlet_gpu_tests PRIVATE
  CONVLET_PTX="${CONVLET_PTX}" CONVLET_PTXAS="${CONVLET_PTXAS}" CONVLET_DRIVER_STUB="${CONVLET_DRIVER_STUB}")
