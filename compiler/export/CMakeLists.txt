ingot_library(IngotPack Pack.cpp Pieces.cpp USES IngotStageDialect IngotQuantize)
ingot_mlir_library(IngotExport Describe.cpp Draft.cpp Emit.cpp Entries.cpp Export.cpp Pipeline.cpp
                   SparseReads.cpp USES IngotDigests IngotFuse IngotLink IngotModel IngotPack IngotPtx
                   IngotRecipePasses IngotRuntime IngotShard)
set_source_files_properties(Describe.cpp PROPERTIES COMPILE_DEFINITIONS
                            INGOT_VERSION="${PROJECT_VERSION}")
