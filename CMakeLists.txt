cmake_minimum_required(VERSION 3.25)
project(Ingot VERSION 0.1.0 LANGUAGES C CXX)

option(INGOT_BUILD_COMPILER "Build the compiler, which needs LLVM and MLIR 22" ON)
option(INGOT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Ingot.cmake)

add_subdirectory(runtime)
add_subdirectory(runner)
if(INGOT_BUILD_COMPILER)
  add_subdirectory(dialects)
  add_subdirectory(compiler)
endif()
if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
