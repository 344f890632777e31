ingot_mlir_library(IngotStageDialect Stage.cpp Layout.cpp LendCaches.cpp PlaceWeights.cpp PlanMemory.cpp
                   Verifiers.cpp USES IngotLlmDialect)
ingot_dialect(IngotStageDialect Stage)
