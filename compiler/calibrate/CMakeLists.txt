ingot_library(IngotCalibrationMath Feedback.cpp Inputs.cpp Sensitivity.cpp USES IngotEagerOps)
ingot_mlir_library(IngotCalibrate Budget.cpp Calibrate.cpp Fitting.cpp Mixes.cpp Recorder.cpp
                   SavedSteps.cpp Sweep.cpp Text.cpp
                   USES IngotCalibrationMath IngotEager IngotExport)
