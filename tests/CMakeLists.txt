include(GoogleTest)

add_library(convlet_test_support OBJECT support/files.cpp support/${platform}/variables.cpp)
convlet_target(convlet_test_support)
target_link_libraries(convlet_test_support PUBLIC
  convlet_core GTest::gmock_main fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB stb::stb)
target_compile_options(convlet_test_support PUBLIC -O0)

# Further arguments are properties of its tests.
function(convlet_test_program target)
  convlet_target(${target})
  target_link_libraries(${target} PRIVATE convlet_test_support)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CONVLET_UNITY} UNITY_BUILD_BATCH_SIZE 8)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 600 ${ARGN})
endfunction()

file(GLOB_RECURSE core_tests CONFIGURE_DEPENDS runtime/*.cpp layers/*.cpp data/*.cpp model/*.cpp)
add_executable(convlet_core_tests ${core_tests})
convlet_test_program(convlet_core_tests)
if(TARGET convlet_kernels_avx2 AND NOT CONVLET_SANITIZE AND NOT WIN32)
  foreach(set avx2 avx512)
    add_test(NAME InstructionSets.${set}_shares_no_code
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/runtime/cpu/check_symbols.sh ${set} $<TARGET_OBJECTS:convlet_kernels_${set}>
      COMMAND_EXPAND_LISTS)
  endforeach()
endif()
add_subdirectory(course)
if(NOT CONVLET_APP)
  return()
endif()

# What the application's tests need besides: running the program, and a server for downloads.
file(GLOB program_sources CONFIGURE_DEPENDS support/${platform}/program.cpp support/${platform}/server*.cpp)
add_library(convlet_app_test_support OBJECT ${program_sources})
convlet_target(convlet_app_test_support)
target_link_libraries(convlet_app_test_support PUBLIC convlet convlet_test_support)
add_dependencies(convlet_app_test_support convlet_cli)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
target_compile_definitions(convlet_app_test_support PUBLIC CONVLET_EMULATOR="${emulator}"
  CONVLET_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
  CONVLET_MPIRUN="$<$<BOOL:${MPI_FOUND}>:${MPIEXEC_EXECUTABLE}>" CONVLET_PROGRAM="$<TARGET_FILE:convlet_cli>")

file(GLOB_RECURSE app_tests CONFIGURE_DEPENDS app/*.cpp cli/*.cpp)
add_executable(convlet_tests ${app_tests})
convlet_test_program(convlet_tests)
target_link_libraries(convlet_tests PRIVATE convlet_app_test_support)
add_subdirectory(gpu)
add_subdirectory(fuzz)
if(NOT CMAKE_CROSSCOMPILING AND NOT CONVLET_SANITIZE)
  add_subdirectory(module)
  add_subdirectory(threads)
endif()

# The scripts below exit with 77, and say why, when they cannot run.
file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pytorch pytorch/test_*.py)
list(TRANSFORM python_tests REPLACE "^test_(.*)\\.py$" "\\1")
if(CONVLET_SANITIZE)
  list(FILTER python_tests INCLUDE REGEX formats)
endif()
if(CMAKE_CROSSCOMPILING)
  return()
endif()
foreach(topic ${python_tests})
  add_test(NAME Python.${topic}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pytorch/run.sh $<TARGET_FILE:convlet_cli> test_${topic}.py)
  set_tests_properties(Python.${topic} PROPERTIES SKIP_RETURN_CODE 77 COST 100)
endforeach()

if(NOT CONVLET_PYTHON_PACKAGE AND NOT CONVLET_SANITIZE)
  add_test(NAME Package.needs_its_module
    COMMAND sh -c "echo SKIPPED: configure with -DCONVLET_PYTHON_PACKAGE=ON; exit 77")
  set_tests_properties(Package.needs_its_module PROPERTIES SKIP_RETURN_CODE 77)
elseif(CONVLET_PYTHON_PACKAGE)
  file(GLOB package_tests CONFIGURE_DEPENDS python/test_*.py)
  foreach(file ${package_tests})
    string(REGEX REPLACE ".*/test_(.*)\\.py$" "Package.\\1" name ${file})
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pytorch/run.sh $<TARGET_FILE:convlet_cli> ${file})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 COST 100
      ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  endforeach()
endif()
