# Most of the time spent on a source file goes to other projects' headers, so a target with many
# files parses those once. No header of ours belongs here: a change to it would rebuild everything.
set(MARKVAL_STANDARD_HEADERS
    <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <filesystem> <functional>
    <map> <memory> <mutex> <numeric> <optional> <random> <ranges> <set> <span> <string> <thread>
    <variant> <vector> <absl/container/flat_hash_map.h> <absl/functional/function_ref.h>
    <absl/status/statusor.h> <absl/strings/str_split.h>)
set(MARKVAL_PROTOBUF_HEADERS
    <google/protobuf/generated_message_bases.h> <google/protobuf/map_field_inl.h>
    <google/protobuf/message.h> <google/protobuf/wire_format.h>)
set(MARKVAL_GRPC_HEADERS
    ${MARKVAL_PROTOBUF_HEADERS} <grpcpp/grpcpp.h> <grpcpp/impl/codegen/proto_utils.h>
    <grpcpp/support/async_stream.h> <grpcpp/support/client_callback.h>
    <grpcpp/support/method_handler.h> <grpcpp/support/sync_stream.h>)

# markval_precompile(TARGET [HEADER...]): the standard headers above, and these.
function(markval_precompile target)
  target_precompile_headers(${target} PRIVATE ${MARKVAL_STANDARD_HEADERS} ${ARGN})
  # ccache needs these to store what is compiled with them.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>
                         "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()
