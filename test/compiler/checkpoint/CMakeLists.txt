ingot_unit_test(CheckpointTest AdapterTest.cpp ConfigTest.cpp DamageTest.cpp FamiliesTest.cpp
                FormatsTest.cpp HeadsTest.cpp LeniencyTest.cpp QuantizersTest.cpp RopeTest.cpp Scratch.cpp
                TextAssetsTest.cpp USES IngotCheckpoint)
target_precompile_headers(CheckpointTest PRIVATE <gmock/gmock.h> <filesystem> <fstream>)
