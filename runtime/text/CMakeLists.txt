pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
ingot_find_archives(PCRE2 libpcre2-8)
ingot_find_archives(UTF8PROC libutf8proc)

ingot_library(IngotText
  ChatFormats.cpp
  ChatTemplate.cpp
  SamplingDefaults.cpp
  StopTokens.cpp
  Tokenizer.cpp
  TokenizerCompiler.cpp
  encode/Encoder.cpp
  encode/Merger.cpp
  encode/Splitter.cpp
  encode/TokenizerTables.cpp
  encode/Unicode.cpp
  jinja/Filters.cpp
  jinja/Functions.cpp
  jinja/Json.cpp
  jinja/Letters.cpp
  jinja/Lexer.cpp
  jinja/Methods.cpp
  jinja/Numbers.cpp
  jinja/Operators.cpp
  jinja/Parser.cpp
  jinja/Printing.cpp
  jinja/Sequences.cpp
  jinja/Template.cpp
  jinja/Value.cpp
  readers/Gguf.cpp
  readers/JsonFields.cpp
  readers/PreTokenizers.cpp
  readers/SentencePiece.cpp
  readers/Tekken.cpp
  readers/Tiktoken.cpp
  readers/TokenizerBin.cpp
  readers/TokenizerConfig.cpp
  readers/TokenizerJson.cpp
  readers/TokenizerSpec.cpp
  readers/VocabAndMerges.cpp
  readers/Vocabulary.cpp
  USES IngotSupport nlohmann_json::nlohmann_json)
# The archives need not be fit for a shared library, so only programs take them.
set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
foreach(name PCRE2 UTF8PROC)
  target_include_directories(IngotText SYSTEM PUBLIC ${${name}_INCLUDE_DIRS})
  target_link_libraries(IngotText INTERFACE $<IF:${is_program},Archives::${name},PkgConfig::${name}>)
endforeach()
