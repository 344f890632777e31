# Settings and helpers that every folder shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Contraction would make a quantizer's rounding, and so an export, depend on the build machine.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
if(INGOT_WERROR)
  add_compile_options(-Werror)
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)

find_program(INGOT_CCACHE ccache)
if(INGOT_CCACHE AND PROJECT_IS_TOP_LEVEL)
  # ccache needs this sloppiness, and no timestamps, to cache users of precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${INGOT_CCACHE})
  add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)

# ingot_library(<name> <source>... [USES <library>...])
function(ingot_library name)
  cmake_parse_arguments(ARG "" "" USES ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
endfunction()

# ingot_find_archives(<NAME> <pkg-config module> [<library that it needs>...]) makes the target
# Archives::<NAME> of static libraries, so that a runner is one file that can be copied anywhere.
function(ingot_find_archives name module)
  pkg_check_modules(${name} REQUIRED ${module})
  add_library(Archives::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(Archives::${name} INTERFACE ${${name}_INCLUDE_DIRS})
  foreach(library ${${name}_LIBRARIES} ${ARGN})
    if(INGOT_STATIC_RUNNERS)
      set(library lib${library}.a)
    endif()
    # By its path: to search its whole folder would find the system's libc before a sysroot's.
    find_library(INGOT_${library} ${library} HINTS ${${name}_LIBDIR} REQUIRED)
    target_link_libraries(Archives::${name} INTERFACE ${INGOT_${library}})
  endforeach()
endfunction()

# ingot_unit_test(<name> <source>... [USES <library>...])
function(ingot_unit_test name)
  cmake_parse_arguments(ARG "" "" USES ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${ARG_USES} GTest::gmock GTest::gtest_main)
  # Tests spend their time in the libraries; optimising the test code only slows the build.
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE INGOT_FIXTURES="${PROJECT_SOURCE_DIR}/test/fixtures")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()
