# Somebody else's project, which uses the client library: installed, or fetched from a REPOSITORY.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES C CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(markval GIT_REPOSITORY ${REPOSITORY} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(markval)
else()
  find_package(markval 0.1 REQUIRED)
endif()

add_executable(simulator simulator.cc)
target_link_libraries(simulator PRIVATE markval::client)
