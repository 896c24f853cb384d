# What the core needs. Each library comes from the system if it is there, and is otherwise
# downloaded at a fixed release.
include(FetchContent)
find_package(Threads REQUIRED)
function(convlet_fetch name repository revision)
  message(STATUS "${name} is not installed; fetching ${revision} from ${repository}")
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${revision} ${ARGN})
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
  set(${name}_BINARY_DIR ${${name}_BINARY_DIR} PARENT_SCOPE)
endfunction()

function(convlet_header_library target folder)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${folder})
endfunction()

# A SOURCE_SUBDIR that does not exist skips a header library's own build.
set(headers_only SOURCE_SUBDIR headers-only)

# Makes the target <name>::<name>. `subfolder` is where the repository keeps the headers.
function(convlet_headers name header repository revision subfolder)
  string(TOUPPER ${name}_INCLUDE_DIR folder)
  find_path(${folder} ${header} PATH_SUFFIXES ${name})
  if(NOT ${folder})
    convlet_fetch(${name} ${repository} ${revision} ${ARGN} ${headers_only})
    set(${folder} ${${name}_SOURCE_DIR}/${subfolder})
  endif()
  convlet_header_library(${name}::${name} ${${folder}})
endfunction()

# Only 3.4: the CPU kernels use its packet functions, which change between releases.
find_package(Eigen3 3.4...<3.5 QUIET NO_MODULE)
if(NOT Eigen3_FOUND)
  convlet_fetch(eigen https://gitlab.com/libeigen/eigen.git 3.4.0 GIT_SHALLOW ON ${headers_only})
  convlet_header_library(Eigen3::Eigen ${eigen_SOURCE_DIR})
endif()

find_package(nlohmann_json 3.10 QUIET)
if(NOT nlohmann_json_FOUND)
  convlet_fetch(json https://github.com/nlohmann/json.git v3.11.2 GIT_SHALLOW ON ${headers_only})
  convlet_header_library(nlohmann_json::nlohmann_json ${json_SOURCE_DIR}/include)
endif()

find_package(fmt 8 QUIET)
if(NOT fmt_FOUND)
  convlet_fetch(fmt https://github.com/fmtlib/fmt.git 9.1.0 GIT_SHALLOW ON ${headers_only})
  convlet_header_library(fmt::fmt ${fmt_SOURCE_DIR}/include)
  target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
endif()

convlet_headers(stb stb_image.h https://github.com/nothings/stb.git 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55 .)

find_package(ZLIB 1.2.11 QUIET)
if(NOT ZLIB_FOUND)
  set(ZLIB_BUILD_EXAMPLES OFF CACHE BOOL "")
  set(SKIP_INSTALL_ALL ON CACHE BOOL "")
  convlet_fetch(zlib https://github.com/madler/zlib.git v1.3.1 GIT_SHALLOW ON)
  convlet_header_library(ZLIB::ZLIB "${zlib_SOURCE_DIR};${zlib_BINARY_DIR}")
  target_link_libraries(ZLIB::ZLIB INTERFACE zlibstatic)
endif()

if(CONVLET_TESTS)
  find_package(GTest 1.11 QUIET CONFIG)
  if(NOT TARGET GTest::gmock_main)
    set(INSTALL_GTEST OFF CACHE BOOL "")
    convlet_fetch(googletest https://github.com/google/googletest.git release-1.12.1 GIT_SHALLOW ON)
  endif()
endif()
