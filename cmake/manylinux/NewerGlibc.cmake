add_library(IngotNewerGlibc STATIC ${CMAKE_CURRENT_LIST_DIR}/NewerGlibc.c)
target_compile_options(IngotNewerGlibc PRIVATE -fPIC)
link_libraries($<BUILD_INTERFACE:IngotNewerGlibc>)
