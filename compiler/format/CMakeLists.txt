ingot_library(IngotFormat Description.cpp OpList.cpp QuantFormat.cpp USES IngotSupport)
ingot_library(IngotDigests Digests.cpp USES IngotFormat IngotRuntime)
