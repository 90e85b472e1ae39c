file(GLOB library_sources CONFIGURE_DEPENDS cpp/*.cc)
add_library(markval_client STATIC ${library_sources})
target_include_directories(markval_client INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_features(markval_client PUBLIC cxx_std_20)
target_link_libraries(markval_client PUBLIC markval_proto absl::statusor)

# The commands know only the client. The entry point alone may also start a server.
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cc)
list(FILTER command_sources EXCLUDE REGEX "main\\.cc$")
add_library(markval_cli STATIC ${command_sources})
target_compile_definitions(markval_cli PRIVATE MARKVAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(markval_cli PUBLIC markval_client fmt::fmt
                                  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${CSV_LIBRARY})
set_source_files_properties(cli/arguments.cc PROPERTIES COMPILE_OPTIONS -O1)

add_executable(markval cli/main.cc)
target_link_libraries(markval PRIVATE markval_cli markval_rpc)
install(TARGETS markval)

if(MARKVAL_TESTS)
  add_executable(example_simulator examples/simulator.cc)
  target_link_libraries(example_simulator PRIVATE markval_client)
endif()
