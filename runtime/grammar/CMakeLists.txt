set(INGOT_XGRAMMAR_DIR "" CACHE PATH
    "XGrammar's source, from scripts/fetch-xgrammar. Without it, replies cannot be constrained")

ingot_library(IngotNoGrammar NoGrammar.cpp USES IngotText)
if(NOT INGOT_XGRAMMAR_DIR)
  add_library(IngotGrammar ALIAS IngotNoGrammar)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/XGrammar.cmake)

ingot_library(IngotGrammar Demands.cpp FormRules.cpp Grammar.cpp Regex.cpp Rules.cpp
              ScalarRules.cpp Schema.cpp SchemaRules.cpp USES IngotText)
target_link_libraries(IngotGrammar PRIVATE XGrammar)
