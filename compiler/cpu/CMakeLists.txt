ingot_mlir_library(
  IngotCpuKernels Attention.cpp DotProduct.cpp Embed.cpp Emitter.cpp FloatTile.cpp
  GenerateKernels.cpp Kernel.cpp Math.cpp Matmul.cpp PanelProduct.cpp PanelReader.cpp Prepare.cpp
  Rope.cpp SpanAttention.cpp USES IngotStageDialect IngotTarget)
ingot_tablegen(IngotCpuKernels Passes.td Passes.h.inc -gen-pass-decls -name Cpu)
