find_package(GTest CONFIG REQUIRED)

# Everything below rpc/, with no gRPC in the program, so that every sanitizer can run it.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE markval_host markval_formats SQLite::SQLite3 GTest::gmock_main)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)

# The C++ client against a real server. The Python client and the CLI are tested by pytest.
file(GLOB service_sources CONFIGURE_DEPENDS service/*.cc)
add_executable(service_tests ${service_sources})
target_link_libraries(service_tests PRIVATE markval_client markval_rpc GTest::gmock_main)
add_test(NAME service COMMAND service_tests --gtest_brief=1)
set_tests_properties(unit service PROPERTIES TIMEOUT 600)

foreach(name act bare feed)
  add_executable(bench_${name} bench/${name}.cc)
  target_link_libraries(bench_${name} PRIVATE markval_client markval_rpc)
endforeach()
foreach(name learn tally)
  add_executable(bench_${name} bench/${name}.cc)
  target_link_libraries(bench_${name} PRIVATE markval_core)
endforeach()
