ingot_library(IngotCalibrationMath Balance.cpp Curvature.cpp Feedback.cpp Inputs.cpp Sensitivity.cpp
              Trial.cpp USES IngotEagerOps)
ingot_mlir_library(IngotCalibrate Budget.cpp Calibrate.cpp Fitting.cpp Mixes.cpp Recorder.cpp
                   Rotation.cpp SavedSteps.cpp Source.cpp Sweep.cpp Text.cpp
                   USES IngotCalibrationMath IngotEager IngotExport)
