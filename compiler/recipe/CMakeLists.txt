ingot_library(IngotRecipe Recipe.cpp USES IngotCheckpoint IngotMlir)
target_compile_options(IngotRecipe PRIVATE -O0) # Optimising the JSON library only slows the build.

ingot_mlir_library(IngotRecipePasses Precision.cpp Quantize.cpp USES IngotRecipe IngotLlmDialect)
ingot_tablegen(IngotRecipePasses Passes.td Passes.h.inc -gen-pass-decls -name Recipe)
