ingot_mlir_library(
  IngotCpuKernels Attention.cpp DotProduct.cpp Embed.cpp Experts.cpp FloatTile.cpp
  GenerateKernels.cpp Index.cpp IntegerTile.cpp Kernel.cpp Matmul.cpp PanelProduct.cpp PanelWalk.cpp
  Rows.cpp Scans.cpp ShareKernels.cpp SpanAttention.cpp UncachedAttention.cpp UnpackedProduct.cpp
  USES IngotKernels IngotTarget)
ingot_tablegen(IngotCpuKernels Passes.td Passes.h.inc -gen-pass-decls -name Cpu)
