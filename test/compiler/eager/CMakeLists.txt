ingot_unit_test(EagerTests AttentionTest.cpp DrafterTest.cpp EagerTest.cpp EncodersTest.cpp
                IndexTest.cpp QuantizerTest.cpp RecurrenceTest.cpp USES IngotEager IngotFrontend)
