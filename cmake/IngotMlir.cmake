# Finds LLVM, MLIR and lld, and sets up what the folders that use them share.

find_package(MLIR 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_package(LLD REQUIRED CONFIG HINTS ${LLVM_CMAKE_DIR}/../lld)

add_library(IngotMlir INTERFACE)
target_include_directories(IngotMlir SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS}
                           ${PROJECT_BINARY_DIR}/generated)
if(INGOT_STATIC_LLVM)
  include(${CMAKE_CURRENT_LIST_DIR}/StaticLlvm.cmake)
else()
  target_link_libraries(IngotMlir INTERFACE MLIR LLVM)
endif()

# ingot_tablegen(<target> <file.td> <output> <flag>...) writes generated/<this folder>/<output>.
function(ingot_tablegen target source output)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(path ${PROJECT_BINARY_DIR}/generated/${folder}/${output})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${path}
    COMMAND mlir-tblgen ${ARGN} ${includes} ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${path}
    DEPENDS ${source})
  target_sources(${target} PRIVATE ${path})
endfunction()

# ingot_mlir_library(<name> <source>... [USES <library>...]) is for code that builds or rewrites IR.
# It is never hot, and optimising MLIR's templates would double the time of a build.
function(ingot_mlir_library name)
  ingot_library(${name} ${ARGN})
  target_link_libraries(${name} PUBLIC IngotMlir)
  target_compile_options(${name} PRIVATE -O0)
  if(TARGET IngotMlirHeaders AND NOT name STREQUAL IngotMlirHeaders)
    target_precompile_headers(${name} REUSE_FROM IngotMlirHeaders)
  endif()
endfunction()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/Empty.cpp CONTENT "")
ingot_mlir_library(IngotMlirHeaders ${PROJECT_BINARY_DIR}/generated/Empty.cpp)
target_precompile_headers(
  IngotMlirHeaders PRIVATE <mlir/Bytecode/BytecodeOpInterface.h> <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/IR/Builders.h> <mlir/IR/BuiltinOps.h> <mlir/IR/DialectImplementation.h>
  <mlir/IR/ImplicitLocOpBuilder.h> <mlir/Interfaces/SideEffectInterfaces.h> <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h> <llvm/ADT/TypeSwitch.h> <filesystem> <map> <span> <sstream> <variant>)
