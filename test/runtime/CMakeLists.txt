add_subdirectory(grammar)
add_subdirectory(reply)
add_subdirectory(text)

add_library(IngotFakeKernels MODULE FakeKernels.cpp)
# Like an export, it runs nothing as it is unloaded.
target_link_options(IngotFakeKernels PRIVATE -nostartfiles)
target_compile_options(IngotFakeKernels PRIVATE -fno-sanitize=all)
set_target_properties(IngotFakeKernels PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/lib)

ingot_unit_test(RuntimeTests ApiTest.cpp CpuTest.cpp FairnessTest.cpp ImageTest.cpp LoaderTest.cpp
                NumericsTest.cpp OverwriteTest.cpp ProfileTest.cpp QuantitiesTest.cpp
                SpeculationTest.cpp StateTest.cpp StatusTest.cpp TopologyTest.cpp TrafficTest.cpp
                TurnsTest.cpp WindowTest.cpp USES IngotRuntime)
target_link_options(RuntimeTests PRIVATE LINKER:--wrap=_Znwm) # TrafficTest.cpp says why.
add_dependencies(RuntimeTests IngotFakeKernels)
target_compile_definitions(RuntimeTests PRIVATE
                           INGOT_FAKE_KERNELS="$<TARGET_FILE:IngotFakeKernels>")
set_source_files_properties(OverwriteTest.cpp PROPERTIES COMPILE_DEFINITIONS
                            INGOT_TOKENIZER="${PROJECT_SOURCE_DIR}/test/fixtures/tokenizers/llama2.bin")
