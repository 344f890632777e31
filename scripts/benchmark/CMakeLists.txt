add_executable(ingot-bandwidth ingot-bandwidth.cpp)
target_link_libraries(ingot-bandwidth PRIVATE Threads::Threads)

add_executable(ingot-projection ingot-projection.cpp)
target_link_libraries(ingot-projection PRIVATE IngotRuntime)
# Its time is the kernels', and its libraries for flags and JSON take long to optimise.
target_compile_options(ingot-projection PRIVATE -O0)

add_executable(ingot-round ingot-round.cpp)
target_link_libraries(ingot-round PRIVATE IngotRuntime)
