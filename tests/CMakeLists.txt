find_package(GTest CONFIG REQUIRED)

# Everything below rpc/, with no gRPC in the program, so that every sanitizer can run it.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE markval_host markval_formats SQLite::SQLite3 GTest::gmock_main)
markval_precompile(unit_tests <fmt/format.h> <gmock/gmock.h>)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)

# The C++ client against a real server. The Python client and the CLI are tested by pytest.
file(GLOB service_sources CONFIGURE_DEPENDS service/*.cc)
add_executable(service_tests ${service_sources})
target_link_libraries(service_tests PRIVATE markval_client markval_rpc GTest::gmock_main)
add_test(NAME service COMMAND service_tests --gtest_brief=1)
set_tests_properties(unit service PROPERTIES TIMEOUT 600)

add_executable(producer_driver service/producer/driver.cc)
target_link_libraries(producer_driver PRIVATE markval_client)

foreach(name act bare feed width)
  add_executable(bench_${name} bench/${name}.cc)
  target_link_libraries(bench_${name} PRIVATE markval_client markval_rpc)
endforeach()
foreach(name learn tally)
  add_executable(bench_${name} bench/${name}.cc)
  target_link_libraries(bench_${name} PRIVATE markval_core)
endforeach()

# Every build compiles the fuzz targets. Only one that is instrumented for libFuzzer links them.
add_library(fuzz_driver OBJECT fuzz/driver.cc)
target_link_libraries(fuzz_driver PUBLIC markval_host markval_formats)
foreach(name files requests rules stored)
  if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
    add_executable(fuzz_${name} fuzz/${name}.cc)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT fuzz/${name}.cc)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_driver)
endforeach()
target_link_libraries(fuzz_requests PRIVATE markval_client markval_rpc)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)  # Tracing comparisons only slows the numeric loops.
  target_compile_options(markval_core PRIVATE -fno-sanitize-coverage=trace-cmp)
endif()
