add_executable(run-guarded RunGuarded.cpp)
target_link_libraries(run-guarded PRIVATE IngotRuntime)
target_compile_options(run-guarded PRIVATE -O0)
set_target_properties(run-guarded PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
