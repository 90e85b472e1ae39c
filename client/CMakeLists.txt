file(GLOB library_sources CONFIGURE_DEPENDS cpp/*.cc)
add_library(markval_client STATIC ${library_sources})
add_library(markval::client ALIAS markval_client)
target_include_directories(markval_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/cpp>)
target_compile_features(markval_client PUBLIC cxx_std_20)
target_link_libraries(markval_client PUBLIC markval_proto absl::statusor)
if(NOT MARKVAL_PROGRAM)
  return()
endif()

# The page is one string in the program, with its style and scripts inside it.
foreach(part views/page.html views/page.css views/page.js views/charts.js views/states.js
             views/answer.js ${CHART_JS})
  string(REGEX REPLACE ".*/([a-z]+).*\\.([a-z]+)$" "\\1_\\2" variable ${part})
  file(READ ${part} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${part})
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
file(CONFIGURE OUTPUT page.inc CONTENT [[R"markval(@page@)markval"]] @ONLY)
add_library(markval_views STATIC views/views.cc)
target_include_directories(markval_views SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(markval_views PUBLIC markval_client PRIVATE fmt::fmt)

# The commands know only the client. The entry point alone may also start a server.
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cc)
list(FILTER command_sources EXCLUDE REGEX "main\\.cc$")
add_library(markval_cli STATIC ${command_sources})
target_compile_definitions(markval_cli PRIVATE MARKVAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(markval_cli PUBLIC markval_views fmt::fmt
                                  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${CSV_LIBRARY}
                                          ${UTF8PROC_LIBRARY})
markval_precompile(markval_cli <fmt/format.h> ${MARKVAL_PROTOBUF_HEADERS})
set_source_files_properties(cli/arguments.cc PROPERTIES COMPILE_OPTIONS -O1)

add_executable(markval cli/main.cc)
target_link_libraries(markval PRIVATE markval_cli markval_rpc)
if(CMAKE_BUILD_TYPE STREQUAL Release)
  markval_link_statically(markval)
endif()

add_executable(example_simulator examples/simulator.cc)
target_link_libraries(example_simulator PRIVATE markval::client)
