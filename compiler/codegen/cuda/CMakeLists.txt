ingot_mlir_library(
  IngotGpuKernels Attention.cpp Embed.cpp GenerateGpuKernels.cpp JoinStages.cpp Kernel.cpp
  Matmul.cpp Rows.cpp StreamProduct.cpp TensorProduct.cpp Tuning.cpp USES IngotKernels)
ingot_tablegen(IngotGpuKernels Passes.td Passes.h.inc -gen-pass-decls -name Cuda)
ingot_mlir_library(IngotPtx GpuTarget.cpp Ptx.cpp USES IngotGpuKernels IngotObjectCode)
