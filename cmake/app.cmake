# convlet::convlet: the application on top of the core, from reading data sets to writing reports.
add_library(convlet STATIC)
add_library(convlet::convlet ALIAS convlet)
convlet_folders(convlet app)
convlet_library_target(convlet)
target_include_directories(convlet SYSTEM PRIVATE ${CONVLET_LOADED_HEADERS})
target_link_libraries(convlet PUBLIC convlet_core PRIVATE fmt::fmt ZLIB::ZLIB PkgConfig::CONVLET_CODECS GIF::GIF
  Threads::Threads $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<BUILD_INTERFACE:stb::stb>
  $<BUILD_INTERFACE:protozero::protozero> $<BUILD_INTERFACE:date::date> $<$<PLATFORM_ID:Windows>:wininet>)
set_source_files_properties(app/formats/dates.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
# Not Convlet's code, so not held to its warnings.
set_source_files_properties(app/samples/stb_image_write.cpp PROPERTIES
  COMPILE_OPTIONS "-w;-fno-sanitize=undefined")

convlet_embed(convlet app/report/report.h convlet report_style app/report/report.css)
