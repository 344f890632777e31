add_executable(ingot-bandwidth ingot-bandwidth.cpp)
target_link_libraries(ingot-bandwidth PRIVATE Threads::Threads)
