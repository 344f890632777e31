ingot_mlir_library(IngotLlmDialect Llm.cpp HoistRowSelection.cpp)
ingot_dialect(IngotLlmDialect Llm)
