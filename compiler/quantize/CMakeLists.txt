ingot_library(IngotQuantize Quantizer.cpp Weights.cpp USES IngotCheckpoint)
