find_package(Boost 1.74 CONFIG QUIET)
if(NOT Boost_FOUND)
  message(STATUS "ingot-serve is not built: it needs the headers of Boost (libboost-dev)")
  return()
endif()

add_executable(ingot-serve
  ChatRequest.cpp
  ChoiceText.cpp
  ChoicesResponse.cpp
  Dispatcher.cpp
  HttpConnection.cpp
  HttpServer.cpp
  ItemsResponse.cpp
  JsonBody.cpp
  Metrics.cpp
  Parameters.cpp
  Progress.cpp
  Prompts.cpp
  RequestMemory.cpp
  Response.cpp
  ResponsesRequest.cpp
  Scoring.cpp
  Service.cpp
  ingot-serve.cpp)
target_link_libraries(ingot-serve PRIVATE IngotFrontend libingot Boost::headers
                      nlohmann_json::nlohmann_json Threads::Threads)
# Boost is slow to optimise, and little time is spent in it.
set_source_files_properties(HttpConnection.cpp HttpServer.cpp PROPERTIES
  COMPILE_DEFINITIONS BOOST_BEAST_USE_STD_STRING_VIEW COMPILE_OPTIONS -O1)
# It only parses flags, and CLI11 is slow to optimise.
set_source_files_properties(ingot-serve.cpp PROPERTIES COMPILE_OPTIONS -O0)
ingot_install_runner(ingot-serve runtime)
