ingot_unit_test(IngotTextTest
  ChatTemplateTest.cpp GgufTokenizerTest.cpp ReferenceTest.cpp TokenizerCompilerTest.cpp
  TokenizerFolderTest.cpp TokenizerTest.cpp
  USES IngotText)

# Built on demand by test/full/text-parity.
add_executable(ingot-text-probe EXCLUDE_FROM_ALL TextProbe.cpp)
target_link_libraries(ingot-text-probe PRIVATE IngotReply)
target_compile_options(ingot-text-probe PRIVATE -O0)
set_target_properties(ingot-text-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
