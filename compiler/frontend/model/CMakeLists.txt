ingot_library(IngotFamily ConfigJson.cpp Experts.cpp Family.cpp GgufKeys.cpp Images.cpp Model.cpp Rope.cpp
              RopeJson.cpp TensorMap.cpp Widening.cpp USES IngotFiles)
ingot_mlir_library(IngotModel Import.cpp Types.cpp USES IngotFamily IngotLlmDialect)
