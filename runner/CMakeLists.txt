ingot_library(IngotRunner Advice.cpp Api.cpp JobProgress.cpp USES IngotRuntime)

add_subdirectory(page)
ingot_library(IngotService
  http/Origins.cpp
  models/Catalog.cpp
  models/Dispatcher.cpp
  models/MemoryPlan.cpp
  models/ModelHost.cpp
  models/RunningModel.cpp
  models/Scoring.cpp
  protocols/PooledTexts.cpp
  protocols/anthropic/Anthropic.cpp
  protocols/anthropic/BlocksResponse.cpp
  protocols/anthropic/MessagesRequest.cpp
  protocols/llamacpp/InfillResponse.cpp
  protocols/llamacpp/LlamaCpp.cpp
  protocols/openai/ChatFields.cpp
  protocols/openai/ChoicesResponse.cpp
  protocols/openai/Completions.cpp
  protocols/openai/Embeddings.cpp
  protocols/openai/ItemsResponse.cpp
  protocols/openai/OpenAi.cpp
  protocols/openai/ResponsesRequest.cpp
  protocols/openai/Scores.cpp
  request/CacheScope.cpp
  request/ChoiceText.cpp
  request/JsonBody.cpp
  request/Prompts.cpp
  request/RequestMemory.cpp
  request/Response.cpp
  request/Sampling.cpp
  service/Answer.cpp
  service/Metrics.cpp
  service/Progress.cpp
  service/RequestLog.cpp
  service/Service.cpp
  USES IngotPage IngotRunner nlohmann_json::nlohmann_json Threads::Threads)

ingot_library(IngotBatch batch/AnswerFile.cpp batch/Batch.cpp batch/RequestLines.cpp USES IngotService)

add_subdirectory(terminal)
add_subdirectory(serve)
add_subdirectory(mpi)
