# What `cmake --install` and CPack give: the program, and the client library with its headers.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# For pyproject.toml. By the folder libexec/markval, the Python package knows that it has the program.
if(SKBUILD)
  install(TARGETS markval DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  install(FILES packaging/NOTICE DESTINATION ${SKBUILD_DATA_DIR}/libexec/markval COMPONENT wheel)
  return()
endif()

if(MARKVAL_PROGRAM)
  install(TARGETS markval COMPONENT program)
  install(FILES packaging/markval.service DESTINATION lib/systemd/system COMPONENT program)
  install(FILES README.md packaging/NOTICE TYPE DOC COMPONENT program)
  install(DIRECTORY docs TYPE DOC COMPONENT program)
  install(DIRECTORY client/examples proto DESTINATION ${CMAKE_INSTALL_DATADIR}/markval
          COMPONENT program REGEX "(CMakeLists.txt|chunks.h|buf.yaml|__pycache__)$" EXCLUDE)
endif()

if(MARKVAL_CLUSTER)
  install(TARGETS markval-rank COMPONENT rank)
endif()

set(config ${CMAKE_INSTALL_LIBDIR}/cmake/markval)
set_target_properties(markval_client PROPERTIES EXPORT_NAME client)
set_target_properties(markval_proto PROPERTIES EXPORT_NAME proto)
install(TARGETS markval_client markval_proto EXPORT markval-targets COMPONENT library
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/cpp/markval ${PROJECT_BINARY_DIR}/proto/markval TYPE INCLUDE
        COMPONENT library FILES_MATCHING PATTERN "*.h")
install(EXPORT markval-targets NAMESPACE markval:: DESTINATION ${config} COMPONENT library)
write_basic_package_version_file(markval-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES packaging/markval-config.cmake ${PROJECT_BINARY_DIR}/markval-config-version.cmake
        DESTINATION ${config} COMPONENT library)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The markval project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME markval)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION "The command line and the server.")
set(CPACK_DEBIAN_RANK_PACKAGE_NAME markval-rank)
set(CPACK_DEBIAN_RANK_PACKAGE_SECTION science)
set(CPACK_DEBIAN_RANK_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RANK_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_RANK_DESCRIPTION "The program that each rank of a cluster runs.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libmarkval-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
    "libabsl-dev, libgrpc++-dev, libprotobuf-dev, pkg-config, protobuf-compiler-grpc")
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The C++ client library.")
include(CPack)
