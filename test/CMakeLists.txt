find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(runtime)
add_subdirectory(runner)
if(INGOT_BUILD_COMPILER)
  add_subdirectory(compiler)
endif()
