ingot_find_archives(LIBEDIT libedit tinfo bsd md)

ingot_library(IngotFrontend Chat.cpp Conversation.cpp Generate.cpp LineReader.cpp Prompt.cpp
              Question.cpp Reply.cpp ReplyPrinter.cpp Settings.cpp Transcript.cpp WordWrap.cpp
              USES IngotRunner Archives::LIBEDIT Archives::UTF8PROC)

ingot_library(IngotCommand Bench.cpp Command.cpp Embed.cpp Logits.cpp USES IngotBatch IngotFrontend)
# They only parse flags and JSON, whose libraries take longer to optimise than all the rest.
set_source_files_properties(Command.cpp Transcript.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(ingot-run ingot-run.cpp)
target_link_libraries(ingot-run PRIVATE IngotCommand)
install(TARGETS ingot-run COMPONENT runtime)
