ingot_library(IngotFormat format/QuantFormat.cpp USES IngotSupport)
add_subdirectory(checkpoint)
add_subdirectory(model)
