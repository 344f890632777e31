ingot_unit_test(EagerTests AttentionTest.cpp EagerTest.cpp QuantizerTest.cpp RecurrenceTest.cpp USES IngotEager)
