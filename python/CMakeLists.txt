# The module behind the Python package. In the build folder, python/ is a whole package that
# PYTHONPATH can name.
if(CONVLET_WINDOWS_PYTHON)
  include(windows_python.cmake)
else()
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED PATHS ${nanobind_folder} NO_CMAKE_FIND_ROOT_PATH)

nanobind_add_module(convlet_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN convlet)
convlet_folders(convlet_python bindings)
convlet_target(convlet_python)
target_compile_definitions(convlet_python PRIVATE CONVLET_VERSION="${PROJECT_VERSION}")
target_link_libraries(convlet_python PRIVATE convlet fmt::fmt)
# Other modules in the process may have their own copies of the codecs.
target_link_options(convlet_python PRIVATE LINKER:--exclude-libs,ALL)

set(package ${CMAKE_CURRENT_BINARY_DIR}/convlet)
set_target_properties(convlet_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/convlet ${package}/bin/convlet SYMBOLIC)
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} convlet/*.py convlet/importers)
foreach(part ${parts})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${part} ${CMAKE_CURRENT_BINARY_DIR}/${part} SYMBOLIC)
endforeach()
add_dependencies(convlet_python convlet_cli)

install(TARGETS convlet_python LIBRARY DESTINATION convlet COMPONENT python EXCLUDE_FROM_ALL)
# One copy tries GPU libraries for the module, and the other is the `convlet` command.
install(TARGETS convlet_cli RUNTIME DESTINATION convlet/bin COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  install(TARGETS convlet_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python EXCLUDE_FROM_ALL)
endif()
if(CONVLET_LICENCES)  # of the libraries that a released wheel has inside it
  install(DIRECTORY ${CONVLET_LICENCES} DESTINATION convlet COMPONENT python EXCLUDE_FROM_ALL)
endif()
