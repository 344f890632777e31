ingot_library(IngotSupport support/Float16.cpp support/MappedFile.cpp)
add_subdirectory(text)
