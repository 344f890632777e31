set(INGOT_XGRAMMAR_DIR "" CACHE PATH
    "XGrammar's source, from scripts/fetch-xgrammar. Without it, replies cannot be constrained")

# The readers of calls need the types of a schema, even where there are no grammars.
ingot_library(IngotSchema Declared.cpp Demands.cpp Schema.cpp USES IngotText)

ingot_library(IngotNoGrammar NoGrammar.cpp USES IngotText)
if(NOT INGOT_XGRAMMAR_DIR)
  add_library(IngotGrammar ALIAS IngotNoGrammar)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/XGrammar.cmake)

ingot_library(IngotGrammar Automaton.cpp Characters.cpp CountedMasks.cpp Escapes.cpp FormRules.cpp
              Grammar.cpp MemberRules.cpp NumberRules.cpp Pattern.cpp Regex.cpp Rules.cpp
              SchemaRules.cpp StringRules.cpp USES IngotSchema)
target_link_libraries(IngotGrammar PRIVATE XGrammar)
# XGrammar calls back into this library.
target_link_libraries(XGrammar INTERFACE $<LINK_ONLY:IngotGrammar>)
