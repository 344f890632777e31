ingot_find_archives(PCRE2 libpcre2-8>=10.40)
ingot_find_archives(UTF8PROC libutf8proc)

ingot_library(IngotText
  ChatFormats.cpp
  ChatTemplate.cpp
  Infill.cpp
  SamplingDefaults.cpp
  StopTokens.cpp
  Tokenizer.cpp
  TokenizerCompiler.cpp
  encode/Encoder.cpp
  encode/Merger.cpp
  encode/Normalizer.cpp
  encode/Splitter.cpp
  encode/Subwords.cpp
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
  readers/Subwords.cpp
  readers/Tekken.cpp
  readers/Tiktoken.cpp
  readers/TokenizerBin.cpp
  readers/TokenizerConfig.cpp
  readers/TokenizerJson.cpp
  readers/TokenizerSpec.cpp
  readers/VocabAndMerges.cpp
  readers/Vocabulary.cpp
  USES IngotSupport Archives::PCRE2 Archives::UTF8PROC nlohmann_json::nlohmann_json)
