ingot_library(IngotFiles
  ByteReader.cpp
  Elements.cpp
  GgufBlocks.cpp
  GgufFile.cpp
  Hadamard.cpp
  JsonValue.cpp
  LowRank.cpp
  Mxfp4.cpp
  Pickle.cpp
  ReplacedRows.cpp
  Safetensors.cpp
  StoredArray.cpp
  Tensors.cpp
  TorchFile.cpp
  Zip.cpp
  USES IngotFormat IngotSupport nlohmann_json::nlohmann_json)
