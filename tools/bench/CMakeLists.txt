# It brings a thread pool of its own, so the rest of that folder is compiled again.
add_executable(scaling scaling.cpp ../../runtime/cpu/cpu.cpp ../../runtime/cpu/run_chain.cpp)
add_executable(duplicates duplicates.cpp)
foreach(target scaling duplicates)
  convlet_target(${target})
  target_link_libraries(${target} PRIVATE convlet fmt::fmt)
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
