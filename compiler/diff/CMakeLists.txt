ingot_library(IngotDiffChecks Cost.cpp Device.cpp ImageCost.cpp Input.cpp Logits.cpp PackedTensor.cpp
              Page.cpp ReferenceLogits.cpp Report.cpp ReportJson.cpp ReportText.cpp Steps.cpp
              TaskCost.cpp Texts.cpp Tolerance.cpp Tracer.cpp Verdict.cpp WeightCheck.cpp
              USES IngotDigests IngotEagerOps)
# These only print, and optimising the JSON library slows the build.
set_source_files_properties(Page.cpp ReportJson.cpp ReportText.cpp Texts.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

ingot_mlir_library(IngotDiff Diff.cpp Proposals.cpp Ranking.cpp Rotated.cpp StageCheck.cpp
                   USES IngotDiffChecks IngotEager IngotStageDialect)
