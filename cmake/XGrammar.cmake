# Builds XGrammar's C++ library, without its bindings and without its own build's flags.

if(NOT EXISTS ${INGOT_XGRAMMAR_DIR}/cpp/grammar.cc)
  message(FATAL_ERROR "XGrammar is not in ${INGOT_XGRAMMAR_DIR}. Run scripts/fetch-xgrammar, or "
                      "build without constrained replies: -DINGOT_XGRAMMAR_DIR=")
endif()

set(folder ${INGOT_XGRAMMAR_DIR}/cpp)
file(GLOB cold ${folder}/*.cc ${folder}/converter_ext/*.cc ${folder}/support/*.cc)
add_library(XGrammar STATIC ${cold})
# Only what makes masks is worth the time to optimise it.
list(FILTER cold EXCLUDE REGEX
     "/(compiled_grammar|earley_parser|fsm|grammar_(compiler|functor|matcher)|tokenizer_info).cc$")
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS -O0)
target_include_directories(XGrammar SYSTEM PUBLIC ${INGOT_XGRAMMAR_DIR}/include
  ${INGOT_XGRAMMAR_DIR}/cpp ${INGOT_XGRAMMAR_DIR}/3rdparty/picojson
  ${INGOT_XGRAMMAR_DIR}/3rdparty/dlpack/include)
# runtime/grammar/Regex.cpp takes its errors and warnings.
target_compile_definitions(XGrammar PUBLIC XGRAMMAR_LOG_CUSTOMIZE=1)
# runtime/grammar/CountedMasks.cpp steps in between each new mask and this function.
set_source_files_properties(${folder}/grammar_compiler.cc PROPERTIES
  COMPILE_DEFINITIONS PopulateRepeatInteriorBitsets=populateIfCounted)
set_target_properties(XGrammar PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden)
target_compile_options(XGrammar PRIVATE -w -ffunction-sections -fdata-sections)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer")
  # Its speed matters more to the fuzzing of our own code than its coverage does.
  target_compile_options(XGrammar PRIVATE -fno-sanitize=fuzzer-no-link,undefined)
endif()
# We never call its converters from other notations.
target_link_options(XGrammar INTERFACE LINKER:--gc-sections)

install(FILES ${INGOT_XGRAMMAR_DIR}/LICENSE ${INGOT_XGRAMMAR_DIR}/NOTICE
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices/xgrammar COMPONENT runtime)
