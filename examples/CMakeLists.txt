# Each example is also a test: it exits with 1 if what it shows is no longer so.
function(convlet_examples folder library)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX /tiny_runtime.cpp$)
  foreach(source ${sources})
    get_filename_component(example ${source} NAME_WE)
    add_executable(${example} ${source})
    convlet_target(${example})
    target_link_libraries(${example} PRIVATE ${library})
    if(CONVLET_SANITIZE)
      set_target_properties(${example} PROPERTIES EXCLUDE_FROM_ALL ON)
    else()
      add_test(NAME Example.${example} COMMAND ${example})
      set_tests_properties(Example.${example} PROPERTIES PROCESSORS 2)
    endif()
  endforeach()
endfunction()

convlet_examples(core convlet::core)
if(CONVLET_APP)
  convlet_examples(. convlet::convlet)
endif()

# The course needs no library. tests/course runs its runtime, and tools/course-check the rest.
add_executable(tiny_runtime tiny_runtime.cpp)
convlet_target(tiny_runtime)
add_executable(convolution_steps course/convolution_steps.cpp)
convlet_target(convolution_steps)
add_test(NAME Example.convolution_steps COMMAND convolution_steps --quick)

# For tools/lint, and for the warnings. It is built only by name, so that a reader's unfinished exercise
# cannot break the build. Each exercise includes its check, which needs POSIX.
if(NOT WIN32 AND NOT CONVLET_SANITIZE)
  file(GLOB exercises CONFIGURE_DEPENDS course/exercises/*.cpp)
  add_library(course_sources OBJECT EXCLUDE_FROM_ALL course/demo.cpp course/browser/bindings.cpp ${exercises})
  convlet_target(course_sources)
  target_compile_options(course_sources PRIVATE -O0)
  set_target_properties(course_sources PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set_source_files_properties(course/demo.cpp course/browser/bindings.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
