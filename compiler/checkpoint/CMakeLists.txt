ingot_library(IngotCheckpoint
  Canonical.cpp
  Checkpoint.cpp
  FileChoice.cpp
  HuggingFace.cpp
  HuggingFaceConfig.cpp
  JsonValue.cpp
  ModelFile.cpp
  Rope.cpp
  Safetensors.cpp
  StoredArray.cpp
  Tensors.cpp
  TextAssets.cpp
  USES IngotFormat IngotText nlohmann_json::nlohmann_json)
