# Installs the library and its headers, for find_package(convlet).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/convlet)
install(TARGETS convlet_core EXPORT convlet-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(CONVLET_APP)
  install(TARGETS convlet EXPORT convlet-app-targets)
  install(EXPORT convlet-app-targets NAMESPACE convlet:: DESTINATION ${package_folder})
  install(DIRECTORY include/convlet TYPE INCLUDE)
else()
  install(DIRECTORY include/convlet/core DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/convlet)
  install(FILES ${CONVLET_CORE_HEADERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/convlet)
endif()
install(EXPORT convlet-targets NAMESPACE convlet:: DESTINATION ${package_folder})
configure_file(cmake/convlet-config.cmake.in convlet-config.cmake @ONLY)
write_basic_package_version_file(convlet-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/convlet-config.cmake ${PROJECT_BINARY_DIR}/convlet-config-version.cmake
  DESTINATION ${package_folder})
