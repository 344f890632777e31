ingot_library(IngotTowers Gemma4.cpp Processor.cpp Qwen.cpp Siglip.cpp VisionTower.cpp
              USES IngotFamily IngotImage)
