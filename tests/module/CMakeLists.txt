# The library inside a shared module, which a program with no Convlet in it loads, as Python would.
add_library(convlet_test_module MODULE module.cpp)
target_link_libraries(convlet_test_module PRIVATE convlet)
target_link_options(convlet_test_module PRIVATE LINKER:--no-undefined)
add_executable(convlet_test_host host.cpp)
target_link_libraries(convlet_test_host PRIVATE ${CMAKE_DL_LIBS})
foreach(target convlet_test_module convlet_test_host)
  convlet_target(${target})
  target_compile_options(${target} PRIVATE -O0)
endforeach()
add_test(NAME Module.TrainsAndIsItsOwnProbe
  COMMAND convlet_test_host $<TARGET_FILE:convlet_test_module>)
set_tests_properties(Module.TrainsAndIsItsOwnProbe PROPERTIES
  ENVIRONMENT "CONVLET_PROBE=absent;CONVLET_LONG_JOBS=1;XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}")
