ingot_mlir_library(IngotFuse Fuse.cpp Group.cpp Product.cpp RowGroup.cpp RowSets.cpp
                   USES IngotStageDialect)
ingot_tablegen(IngotFuse Passes.td Passes.h.inc -gen-pass-decls -name Fuse)
