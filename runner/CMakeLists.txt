pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)

# Link it with libingot or with IngotRuntime, whichever is to provide ingot.h's functions.
ingot_library(IngotFrontend Api.cpp Chat.cpp Generate.cpp LineReader.cpp Prompt.cpp Reply.cpp
              ReplyPrinter.cpp
              USES IngotSupport PkgConfig::LIBEDIT)

ingot_library(IngotCommand Bench.cpp Command.cpp Logits.cpp USES IngotFrontend libingot)
# It only parses flags, and optimising CLI11 would take longer than building all the rest.
set_source_files_properties(Command.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(ingot-run ingot-run.cpp)
target_link_libraries(ingot-run PRIVATE IngotCommand)
ingot_install_runner(ingot-run runtime)

add_subdirectory(mpi)
add_subdirectory(serve)
