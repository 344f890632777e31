ingot_unit_test(EagerTests AttentionTest.cpp DrafterTest.cpp EagerTest.cpp EncodersTest.cpp
                QuantizerTest.cpp RecurrenceTest.cpp USES IngotEager IngotFrontend)
