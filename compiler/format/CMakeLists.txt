ingot_library(IngotFormat Description.cpp OldDescriptions.cpp QuantFormat.cpp USES IngotSupport)
ingot_library(IngotDigests Digests.cpp USES IngotFormat IngotRuntime)
