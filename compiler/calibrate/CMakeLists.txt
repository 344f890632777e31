ingot_library(IngotCalibrationMath Feedback.cpp Sensitivity.cpp Spill.cpp USES IngotEagerOps)
ingot_mlir_library(IngotCalibrate Budget.cpp Calibrate.cpp Sweep.cpp Text.cpp
                   USES IngotCalibrationMath IngotEager IngotExport)
