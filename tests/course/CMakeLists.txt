add_executable(convlet_course_tests runtime_test.cpp)
# These run the program through a POSIX shell.
if(NOT WIN32 AND NOT CMAKE_CROSSCOMPILING)
  target_sources(convlet_course_tests PRIVATE program_test.cpp)
  add_dependencies(convlet_course_tests tiny_runtime)
endif()
target_compile_definitions(convlet_course_tests PRIVATE
  TINY_RUNTIME_PROGRAM="$<TARGET_FILE:tiny_runtime>"
  TINY_RUNTIME_SOURCE="${PROJECT_SOURCE_DIR}/examples/tiny_runtime.cpp")
convlet_test_program(convlet_course_tests)
