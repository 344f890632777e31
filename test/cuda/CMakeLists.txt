# Tests load this in place of NVIDIA's driver, through LD_LIBRARY_PATH. It is never installed.
add_library(CudaDouble SHARED double/Arithmetic.cpp double/Driver.cpp double/Fragments.cpp
            double/Grid.cpp double/Memory.cpp double/Parser.cpp double/Races.cpp double/Tiles.cpp)
set_target_properties(CudaDouble PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)
target_compile_options(CudaDouble PRIVATE -fno-semantic-interposition)
set_source_files_properties(double/Driver.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(cuda-sequences Sequences.cpp)
target_link_libraries(cuda-sequences PRIVATE IngotRuntime)
target_compile_options(cuda-sequences PRIVATE -O0)
set_target_properties(cuda-sequences PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
