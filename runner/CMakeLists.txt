ingot_library(IngotRunner Advice.cpp Api.cpp USES IngotRuntime)

add_subdirectory(page)
ingot_library(IngotService
  http/Origins.cpp
  models/Dispatcher.cpp
  models/Scoring.cpp
  protocols/PooledTexts.cpp
  protocols/openai/ChoicesResponse.cpp
  protocols/openai/Embeddings.cpp
  protocols/openai/ItemsResponse.cpp
  protocols/openai/Parameters.cpp
  protocols/openai/ResponsesRequest.cpp
  protocols/openai/Scores.cpp
  request/CacheScope.cpp
  request/ChatRequest.cpp
  request/ChoiceText.cpp
  request/JsonBody.cpp
  request/Prompts.cpp
  request/RequestMemory.cpp
  request/Response.cpp
  service/Metrics.cpp
  service/Progress.cpp
  service/RequestLog.cpp
  service/Service.cpp
  USES IngotPage IngotRunner nlohmann_json::nlohmann_json Threads::Threads)

add_subdirectory(terminal)
add_subdirectory(serve)
add_subdirectory(mpi)
