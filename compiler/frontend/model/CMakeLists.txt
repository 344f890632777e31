ingot_library(IngotFamily ConfigJson.cpp Drafter.cpp Experts.cpp Family.cpp GgufKeys.cpp Images.cpp
              Mamba2.cpp Model.cpp Rope.cpp RopeJson.cpp TensorMap.cpp Widening.cpp USES IngotFiles)
ingot_mlir_library(IngotModel Import.cpp Types.cpp USES IngotFamily IngotLlmDialect)
