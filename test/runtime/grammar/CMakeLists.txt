if(INGOT_XGRAMMAR_DIR)
  ingot_unit_test(GrammarTests CallGrammarTest.cpp ConstrainedTest.cpp SchemaTest.cpp
                  USES IngotRuntime)

  # For properties.py.
  add_executable(ingot-grammar-probe GrammarProbe.cpp)
  target_link_libraries(ingot-grammar-probe PRIVATE IngotGrammar IngotReply GTest::gtest)
  target_compile_definitions(ingot-grammar-probe PRIVATE
                             INGOT_FIXTURES="${PROJECT_SOURCE_DIR}/test/fixtures")
  set_target_properties(ingot-grammar-probe PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
endif()
