ingot_library(IngotQuantize Quantizer.cpp TableSearch.cpp Weights.cpp USES IngotCheckpoint)
