# `cpack` makes a Debian package of each component: ingot-runtime, ingot-compiler and ingot-mpi.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME ingot)
set(CPACK_PACKAGE_CONTACT "The Ingot maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "libingot, its headers, ingot-run and ingot-serve.")
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "ingot, which exports and checks models.")
set(CPACK_DEBIAN_MPI_DESCRIPTION "ingot-run-mpi, for a model that is split over machines.")

# What is not linked, and so not found by dpkg-shlibdeps.
set(runtime "ingot-runtime (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "ca-certificates, libopenblas0")
set(CPACK_DEBIAN_COMPILER_PACKAGE_RECOMMENDS ${runtime})
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "openmpi-bin")

include(CPack)
