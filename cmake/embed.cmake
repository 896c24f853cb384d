# convlet_embed(<target> <header> <namespace> [<name> <file>]...)
# Defines each <name>, which <header> declares as a span of bytes, as the content of its <file>.
function(convlet_embed target header namespace)
  string(MAKE_C_IDENTIFIER ${header} stem)
  set(source ${PROJECT_BINARY_DIR}/embedded/${stem}.cpp)
  set(files ${ARGN})
  list(FILTER files INCLUDE REGEX "/")
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -Dsource=${source} -Dheader=${header} -Dnamespace=${namespace}
      "-Dpairs=${ARGN}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  set(text "#include \"${header}\"\nnamespace ${namespace} {\n")
  while(pairs)
    list(POP_FRONT pairs name file)
    file(READ ${file} hex HEX)
    string(REGEX REPLACE "(................................)" "\\1\n" hex "${hex}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
    # The extra 0 lets a file be empty.
    string(APPEND text "constexpr std::uint8_t ${name}_bytes[] = {\n${bytes}0};\n"
      "constinit const std::span<const std::uint8_t> ${name}(${name}_bytes, sizeof ${name}_bytes - 1);\n")
  endwhile()
  file(WRITE ${source} "${text}}\n")
endif()
