find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_executable(resolve-model ResolveModel.cpp)
target_link_libraries(resolve-model PRIVATE IngotHub)
set_target_properties(resolve-model PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
add_test(NAME Hub COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/hub_test.py
  $<TARGET_FILE:resolve-model>)
