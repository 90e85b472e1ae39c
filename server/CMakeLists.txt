# One library for each layer, linked only to the layers below it.
function(markval_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_library(markval_${name} STATIC ${sources})
  target_link_libraries(markval_${name} ${ARGN})
endfunction()

markval_layer(pool PUBLIC absl::cleanup absl::function_ref Threads::Threads)
markval_layer(core PUBLIC markval_pool absl::flat_hash_map absl::statusor absl::strings fmt::fmt
                          Eigen3::Eigen hwy::hwy PRIVATE hwy::hwy_contrib nanoflann::nanoflann
                          taocpp::pegtl ${UTF8PROC_LIBRARY})
# The kernels need vectors whose length is known when they are compiled.
target_compile_definitions(markval_core PRIVATE
                           "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
markval_layer(formats PUBLIC markval_core
                      PRIVATE absl::flat_hash_set ${CSV_LIBRARY} ${UTF8PROC_LIBRARY} utf8cpp
                              FastFloat::fast_float nlohmann_json::nlohmann_json
                              ${ARCHIVE_LIBRARY} LibLZMA::LibLZMA ZLIB::ZLIB)
markval_layer(store PUBLIC markval_core PRIVATE SQLite::SQLite3 ZLIB::ZLIB)
markval_layer(link PUBLIC markval_store)
target_compile_definitions(markval_link PUBLIC MARKVAL_VERSION="${PROJECT_VERSION}")
markval_layer(host PUBLIC markval_link markval_formats)
markval_layer(web PUBLIC markval_host
                  PRIVATE markval_views ${MICROHTTPD_LIBRARY} ${PROMETHEUS_LIBRARY} spdlog::spdlog_header_only
                          nlohmann_json::nlohmann_json GnuTLS::GnuTLS)
markval_layer(rpc PUBLIC absl::statusor
                  PRIVATE markval_web markval_views markval_formats markval_proto gRPC::grpc++_reflection
                          OpenSSL::Crypto)

foreach(name core formats host store)
  markval_precompile(markval_${name} <fmt/format.h>)
endforeach()
markval_precompile(markval_rpc <fmt/format.h> ${MARKVAL_GRPC_HEADERS})

# A program of its own, so that nothing else needs MPI.
if(MARKVAL_CLUSTER)
  find_package(PkgConfig REQUIRED)
  find_package(MPI REQUIRED COMPONENTS C)
  pkg_check_modules(petsc REQUIRED IMPORTED_TARGET PETSc>=3.18)
  file(GLOB rank_sources CONFIGURE_DEPENDS cluster/*.cc)
  add_executable(markval-rank ${rank_sources})
  target_compile_definitions(markval-rank PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
  target_link_libraries(markval-rank PRIVATE markval_link PkgConfig::petsc MPI::MPI_C)
endif()
