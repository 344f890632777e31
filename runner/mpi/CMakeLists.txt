# Optional: -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON leaves it out. A cross build would find the host's.
if(NOT CMAKE_CROSSCOMPILING)
  find_package(MPI COMPONENTS C)
endif()
if(NOT MPI_C_FOUND)
  message(STATUS "Not building ingot-run-mpi, which needs Open MPI")
  return()
endif()

add_executable(ingot-run-mpi Cores.cpp World.cpp ingot-run-mpi.cpp)
target_link_libraries(ingot-run-mpi PRIVATE IngotCommand MPI::MPI_C)
target_compile_definitions(ingot-run-mpi PRIVATE OMPI_SKIP_MPICXX)
install(TARGETS ingot-run-mpi COMPONENT mpi)
