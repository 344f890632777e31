pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)

ingot_library(IngotCheckpoint
  Adapter.cpp
  AdapterConfig.cpp
  Checkpoint.cpp
  FileChoice.cpp
  FourBitLinears.cpp
  GenerationConfig.cpp
  Gguf.cpp
  GgufText.cpp
  HuggingFace.cpp
  KnownModels.cpp
  Llama2c.cpp
  Meta.cpp
  MetaParams.cpp
  ModelClass.cpp
  NamePattern.cpp
  PackedLinears.cpp
  QuantizationConfig.cpp
  ScaledLinears.cpp
  SentenceTransformers.cpp
  TextAssets.cpp
  USES IngotFamilies IngotText PkgConfig::PCRE2)
