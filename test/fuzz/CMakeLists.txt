# scripts/fuzz builds this in a tree of its own, where the libraries are instrumented too. A few
# sources are named here, since their libraries would bring most of the compiler along.
add_executable(ingot-fuzz EXCLUDE_FROM_ALL Fuzz.cpp
               ../../compiler/diff/Logits.cpp ../../compiler/diff/ReferenceLogits.cpp
               ../../compiler/format/Digests.cpp ../../runtime/model/ModelFile.cpp)
target_link_libraries(ingot-fuzz PRIVATE IngotCheckpoint IngotRecipe)
target_link_options(ingot-fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=mmap)
