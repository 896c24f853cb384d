# What every target of Convlet's own is compiled with.
function(convlet_target target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${CONVLET_WERROR}>:-Werror>)
  # GCC 12 sees an overlap, wrongly, in "text" + std::string (its bug 105329).
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  # At -O2, GCC would otherwise vectorize only loops of known length, unlike clang.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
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
  target_compile_definitions(${target} PRIVATE CONVLET_VERSION="${PROJECT_VERSION}")
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# convlet_folders(<target> <folder>...)
# Adds the sources in and below the folders, but for the other platform's and the CPU's kernels.
# With CONVLET_UNITY a folder is compiled as one file, so its private names must differ.
function(convlet_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CONVLET_UNITY} UNITY_BUILD_MODE GROUP)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  list(FILTER sources EXCLUDE REGEX "/${other_platform}/|^runtime/cpu/kernels/")
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_sources(${target} PRIVATE ${sources})
endfunction()
