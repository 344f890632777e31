ingot_mlir_library(IngotKernels BlockWriter.cpp Choice.cpp Emitter.cpp Epilogue.cpp Lowerings.cpp
                   Math.cpp PanelReader.cpp Routing.cpp RowStage.cpp RowWalk.cpp Signature.cpp
                   USES IngotStageDialect IngotModel)
