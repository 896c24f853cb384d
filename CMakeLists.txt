cmake_minimum_required(VERSION 3.22)
project(convlet VERSION 0.1.0 LANGUAGES CXX)

option(CONVLET_PROGRAM "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(CONVLET_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(CONVLET_PYTHON_PACKAGE "Build the Python package's module, which needs nanobind" OFF)
option(CONVLET_MPI "Let the command line run under mpirun, if MPI is installed" ON)
option(CONVLET_WERROR "Treat warnings as errors" OFF)
option(CONVLET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CONVLET_UNITY "Compile each folder as one file, which is faster" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# Only for Convlet's own builds: a project that includes this one has its own ideas.
find_program(CONVLET_CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND CONVLET_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CONVLET_CCACHE})
endif()

include(cmake/dependencies.cmake)
include(cmake/embed.cmake)

# What every target of Convlet's own is compiled with.
function(convlet_target target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${CONVLET_WERROR}>:-Werror>)
  # GCC 12 sees an overlap, wrongly, in "text" + std::string (its bug 105329).
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  if(MINGW)
    # On Windows GCC spills wide vectors to a stack that is aligned to only 16 bytes (its bug 54412).
    target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
    target_compile_definitions(${target} PRIVATE WIN32_LEAN_AND_MEAN)
  endif()
  if(CONVLET_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

# The library links into shared modules. With its symbols hidden, calls within it stay direct, and
# its copies of stb and fmt cannot clash with those of another module.
function(convlet_library_target target)
  convlet_target(${target})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# With CONVLET_UNITY a folder is compiled as one file, so its private names must differ.
function(convlet_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CONVLET_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(folder ${ARGN})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()

if(WIN32)
  set(platform windows)
  enable_language(RC)
else()
  set(platform posix)
endif()

# Every folder with sources is part of the library. The CPU kernels are compiled apart.
file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  app/*.cpp model/*.cpp data/*.cpp layers/*.cpp runtime/*.cpp)
list(TRANSFORM folders REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES folders)
list(FILTER folders EXCLUDE REGEX "^runtime/(cpu/kernels|system/)")
list(APPEND folders runtime/system/${platform})

# Next to none of a run's time is spent in these, and -O1 compiles them 40% faster than -O3.
set(cold "^(app/files|layers|model/(inspect|inference/report)|runtime/(cuda|engine|graph|plan|system))")
set(cold_folders ${folders})
list(FILTER cold_folders INCLUDE REGEX ${cold})
list(FILTER folders EXCLUDE REGEX ${cold})
add_library(convlet_cold OBJECT)
convlet_folders(convlet_cold ${cold_folders})
target_compile_options(convlet_cold PRIVATE $<$<CONFIG:Release>:-O1>)

add_library(convlet STATIC $<TARGET_OBJECTS:convlet_cold>)
convlet_folders(convlet ${folders})
add_library(convlet::convlet ALIAS convlet)
target_compile_features(convlet PUBLIC cxx_std_20)
target_include_directories(convlet PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
foreach(part convlet convlet_cold)
  convlet_library_target(${part})
  target_compile_definitions(${part} PRIVATE CONVLET_VERSION="${PROJECT_VERSION}")
  target_include_directories(${part} SYSTEM PRIVATE ${CONVLET_LOADED_HEADERS})
  target_link_libraries(${part} PRIVATE fmt::fmt ZLIB::ZLIB PkgConfig::CONVLET_CODECS GIF::GIF Threads::Threads
    ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<BUILD_INTERFACE:stb::stb>
    $<BUILD_INTERFACE:protozero::protozero> $<BUILD_INTERFACE:date::date>)
endforeach()
if(WIN32)
  target_link_libraries(convlet PRIVATE wininet)
  set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
  target_sources(convlet INTERFACE
    $<BUILD_INTERFACE:$<${is_program}:${PROJECT_SOURCE_DIR}/runtime/system/windows/program.rc>>)
endif()
# Optimized in every build, or the plain loops take most of the tests' time.
set_source_files_properties(runtime/reference/reference.cpp PROPERTIES COMPILE_OPTIONS -O2)
# Not Convlet's code, so not held to its warnings.
set_source_files_properties(app/formats/stb_image.cpp PROPERTIES COMPILE_OPTIONS -w)
set_source_files_properties(app/formats/dates.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
set_source_files_properties(data/stb_image_write.cpp PROPERTIES
  COMPILE_OPTIONS "-w;-fno-sanitize=undefined")

convlet_embed(convlet data/samples/digits.h convlet::digits
  train_images data/samples/train-images-idx3-ubyte.gz
  train_labels data/samples/train-labels-idx1-ubyte.gz
  test_images data/samples/test-images-idx3-ubyte.gz
  test_labels data/samples/test-labels-idx1-ubyte.gz)
convlet_embed(convlet model/inference/report/report.h convlet report_style model/inference/report/report.css)

include(cmake/cpu_kernels.cmake)
include(cmake/cuda_kernels.cmake)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()
if(NOT CONVLET_PROGRAM AND NOT CONVLET_TESTS)
  return()
endif()

add_executable(convlet_cli)
convlet_folders(convlet_cli cli)
set_source_files_properties(cli/command.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
convlet_target(convlet_cli)
set_target_properties(convlet_cli PROPERTIES OUTPUT_NAME convlet)
target_compile_definitions(convlet_cli PRIVATE CONVLET_VERSION="${PROJECT_VERSION}")
target_link_libraries(convlet_cli PRIVATE convlet CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
if(MINGW)
  # Windows's shells leave *.png for the program to expand.
  target_link_options(convlet_cli PRIVATE -l:CRT_glob.o)
endif()
# Parsing flags is never the slow part, but optimizing CLI11 and JSON is, of the build.
target_compile_options(convlet_cli PRIVATE $<$<CONFIG:Release>:-O1>)
if(CONVLET_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(MPI_FOUND)
  target_link_libraries(convlet_cli PRIVATE MPI::MPI_CXX)
  target_compile_definitions(convlet_cli PRIVATE CONVLET_MPI)
endif()
install(TARGETS convlet_cli)

if(CONVLET_PYTHON_PACKAGE)
  add_subdirectory(python)
endif()

if(CONVLET_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)

  # It brings a thread pool of its own, so the rest of that folder is compiled again.
  add_executable(scaling EXCLUDE_FROM_ALL tools/bench/scaling.cpp runtime/cpu/cpu.cpp runtime/cpu/run_chain.cpp)
  convlet_target(scaling)
  target_link_libraries(scaling PRIVATE convlet fmt::fmt)
  add_executable(duplicates EXCLUDE_FROM_ALL tools/bench/duplicates.cpp)
  convlet_target(duplicates)
  target_link_libraries(duplicates PRIVATE convlet fmt::fmt)
endif()
