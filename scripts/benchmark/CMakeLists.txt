add_executable(ingot-bandwidth ingot-bandwidth.cpp)
target_link_libraries(ingot-bandwidth PRIVATE Threads::Threads)
# It measures the machine that builds it, and is not installed.
target_compile_options(ingot-bandwidth PRIVATE $<$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>:-march=native>)
