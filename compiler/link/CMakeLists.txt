ingot_mlir_library(IngotLink LowerToLlvm.cpp ObjectCode.cpp SharedObject.cpp StageTable.cpp
                   USES IngotCpuKernels IngotGpuKernels lldELF lldCommon)
