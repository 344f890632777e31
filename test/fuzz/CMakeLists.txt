# scripts/fuzz builds this in a tree of its own, where the libraries are instrumented too. A few
# sources are named here, since their libraries would bring most of the compiler along.
add_executable(ingot-fuzz EXCLUDE_FROM_ALL Chats.cpp Fuzz.cpp Requests.cpp ../../runner/http/Origins.cpp
               ../../compiler/diff/Logits.cpp ../../compiler/diff/ReferenceLogits.cpp
               ../../compiler/format/Digests.cpp ../../runtime/model/Chunks.cpp
               ../../runtime/model/FileCheck.cpp ../../runtime/model/ModelFile.cpp
               ../../runtime/model/OldFormats.cpp ../../runtime/model/Task.cpp
               ../../runner/protocols/openai/ChatFields.cpp
               ../../runner/protocols/anthropic/MessagesRequest.cpp ../../runner/request/JsonBody.cpp
               ../../runner/request/RequestMemory.cpp ../../runner/request/Response.cpp
               ../../runner/protocols/openai/ResponsesRequest.cpp)
target_link_libraries(ingot-fuzz PRIVATE IngotCheckpoint IngotGrammar IngotRecipe IngotReply)
target_link_options(ingot-fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=mmap)
