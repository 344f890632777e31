ingot_unit_test(EagerTests EagerTest.cpp QuantizerTest.cpp USES IngotEager)
