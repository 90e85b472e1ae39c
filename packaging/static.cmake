# Links gRPC, Protobuf and Abseil into a program, where the system has their static archives. Loading
# them as 50 shared libraries takes half of a small command's time. The archives come first and whole,
# so the shared libraries that follow are not needed, and are dropped.
function(markval_link_statically program)
  set(archives)
  foreach(name grpc++_reflection grpc++ grpc gpr address_sorting re2 protobuf absl_base)
    find_library(STATIC_${name} lib${name}.a)
    if(NOT STATIC_${name})
      return()
    endif()
    list(APPEND archives ${STATIC_${name}})
  endforeach()
  cmake_path(GET STATIC_absl_base PARENT_PATH folder)
  file(GLOB abseil ${folder}/libabsl_*.a)
  list(FILTER abseil EXCLUDE REGEX "flags|test|leak_check|failure_signal|absl_base")
  find_library(CARES_LIBRARY cares REQUIRED)
  find_library(STATIC_upb libupb.a REQUIRED)  # Not whole: gRPC's archive repeats a part of it.
  target_link_options(${program} PRIVATE LINKER:--as-needed LINKER:--gc-sections
                      LINKER:--whole-archive ${archives} ${abseil} LINKER:--no-whole-archive
                      ${STATIC_upb})
  target_link_libraries(${program} PRIVATE ${CARES_LIBRARY} OpenSSL::SSL ZLIB::ZLIB)
endfunction()
