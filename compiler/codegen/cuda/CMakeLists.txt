ingot_mlir_library(
  IngotGpuKernels Attention.cpp CachedAttention.cpp Embed.cpp GenerateGpuKernels.cpp
  Index.cpp Instructions.cpp JoinStages.cpp Kernel.cpp Matmul.cpp Maxima.cpp PanelSteps.cpp
  QueryTile.cpp Rows.cpp Scans.cpp SplitProduct.cpp TileProduct.cpp Tuning.cpp UncachedAttention.cpp
  USES IngotKernels)
ingot_tablegen(IngotGpuKernels Passes.td Passes.h.inc -gen-pass-decls -name Cuda)
ingot_mlir_library(IngotPtx GpuTarget.cpp Ptx.cpp USES IngotGpuKernels IngotObjectCode)
