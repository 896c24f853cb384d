# convlet::core: the runtime, the layers and one model's training and passes. It needs nothing in app/.
add_library(convlet_core STATIC)
add_library(convlet::core ALIAS convlet_core)
set_target_properties(convlet_core PROPERTIES EXPORT_NAME core)
# Its public headers are these, and those in include/convlet/core.
set(CONVLET_CORE_HEADERS core class_uncertainty device error explain optimizer process_group tensor)
list(TRANSFORM CONVLET_CORE_HEADERS REPLACE ".+" "include/convlet/\\0.h")
convlet_folders(convlet_core runtime layers data model)
convlet_library_target(convlet_core)
target_compile_features(convlet_core PUBLIC cxx_std_20)
target_include_directories(convlet_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(convlet_core PRIVATE fmt::fmt ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS}
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<BUILD_INTERFACE:stb::stb>)
if(WIN32)
  set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
  target_sources(convlet_core INTERFACE
    $<BUILD_INTERFACE:$<${is_program}:${PROJECT_SOURCE_DIR}/runtime/system/windows/program.rc>>)
endif()
# Optimized in every build, or the plain loops take most of the tests' time.
set_source_files_properties(runtime/reference/reference.cpp PROPERTIES COMPILE_OPTIONS -O2)
# Not Convlet's code, so not held to its warnings.
set_source_files_properties(data/stb_image.cpp PROPERTIES COMPILE_OPTIONS -w)

convlet_embed(convlet_core data/samples/digits.h convlet::digits
  train_images data/samples/train-images-idx3-ubyte.gz
  train_labels data/samples/train-labels-idx1-ubyte.gz
  test_images data/samples/test-images-idx3-ubyte.gz
  test_labels data/samples/test-labels-idx1-ubyte.gz)

include(cmake/cpu_kernels.cmake)
include(cmake/cuda_kernels.cmake)
