ingot_library(IngotDiffChecks Cost.cpp Device.cpp Input.cpp PackedTensor.cpp Report.cpp Steps.cpp Tolerance.cpp
              Tracer.cpp Verdict.cpp WeightCheck.cpp USES IngotEagerOps)
# Optimising the JSON library only slows the build.
set_source_files_properties(Report.cpp PROPERTIES COMPILE_OPTIONS -O0)

ingot_mlir_library(IngotDiff Diff.cpp StageCheck.cpp USES IngotDiffChecks IngotEager)
