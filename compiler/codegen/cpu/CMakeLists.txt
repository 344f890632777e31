ingot_mlir_library(
  IngotCpuKernels Attention.cpp DotProduct.cpp Embed.cpp Experts.cpp FloatTile.cpp
  GenerateKernels.cpp IntegerTile.cpp Kernel.cpp Matmul.cpp PanelProduct.cpp PanelWalk.cpp
  Recurrence.cpp Rows.cpp ShareKernels.cpp SpanAttention.cpp UnpackedProduct.cpp
  USES IngotKernels IngotTarget)
ingot_tablegen(IngotCpuKernels Passes.td Passes.h.inc -gen-pass-decls -name Cpu)
