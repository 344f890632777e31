ingot_mlir_library(IngotKernels Emitter.cpp Math.cpp PanelReader.cpp Signature.cpp
                   USES IngotStageDialect)
