pkg_check_modules(OpenBLAS REQUIRED openblas)

ingot_library(IngotEagerOps Attention.cpp Blas.cpp CheckpointWeight.cpp Experts.cpp Gradients.cpp
              Index.cpp Ops.cpp Recurrence.cpp Scan.cpp UncachedAttention.cpp Workers.cpp
              USES IngotQuantize IngotRuntime IngotMlir ${CMAKE_DL_LIBS})
target_include_directories(IngotEagerOps SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})

ingot_mlir_library(IngotEager Eager.cpp Interpreter.cpp MakeScan.cpp ModelIr.cpp Tape.cpp
                   USES IngotEagerOps IngotModel IngotRecipePasses)
