if(INGOT_XGRAMMAR_DIR)
  ingot_unit_test(GrammarTests ConstrainedTest.cpp SchemaTest.cpp USES IngotRuntime)
endif()
