file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} markval/v1/*.proto)
set(generated)
foreach(suffix pb.cc pb.h grpc.pb.cc grpc.pb.h)
  list(TRANSFORM protos REPLACE "(.*)proto$" "${CMAKE_CURRENT_BINARY_DIR}/\\1${suffix}"
       OUTPUT_VARIABLE files)
  list(APPEND generated ${files})
endforeach()

add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR}
          --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

add_library(markval_proto STATIC ${generated})
target_include_directories(markval_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(markval_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf)
markval_precompile(markval_proto ${MARKVAL_GRPC_HEADERS})
