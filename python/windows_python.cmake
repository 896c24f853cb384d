# For building on Linux against the Windows Python in the folder CONVLET_WINDOWS_PYTHON. FindPython
# would take the headers and the file suffixes from the interpreter that runs the build, so this
# sets what nanobind reads in its place. Both Pythons must have the same version.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
set(release ${Python_VERSION_MAJOR}${Python_VERSION_MINOR})
set(Python_INCLUDE_DIRS ${CONVLET_WINDOWS_PYTHON}/include)
set(NB_SUFFIX .cp${release}-win_amd64.pyd)
set(NB_SUFFIX_S .pyd)
set(SKBUILD_SOABI cp${release}-win_amd64)
set(SKBUILD_SOSABI "")

function(convlet_python_target target library)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${Python_INCLUDE_DIRS})
  target_compile_definitions(${target} INTERFACE MS_WIN64)  # which only MSVC's headers define
  target_link_libraries(${target} INTERFACE ${CONVLET_WINDOWS_PYTHON}/libs/${library}.lib)
endfunction()
convlet_python_target(Python::Module python${release})
convlet_python_target(Python::SABIModule python3)
