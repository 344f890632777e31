find_package(Boost 1.74 CONFIG QUIET)
if(NOT Boost_FOUND AND INGOT_BUILD_COMPILER)
  message(FATAL_ERROR "`ingot serve` needs the headers of Boost (libboost-dev)")
endif()
if(NOT Boost_FOUND)
  message(STATUS "ingot-serve is not built: it needs the headers of Boost (libboost-dev)")
  return()
endif()

# Each file of the chat page becomes a string of the program.
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")
foreach(name index.html page.css icon.svg chat.js client.js markdown.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  file(READ page/${name} contents)
  cmake_path(GET name EXTENSION extension)
  string(REPLACE index.html "" path /${name})
  string(APPEND page_files "{\"${path}\", \"${type${extension}}\", R\"page(${contents})page\"},\n")
endforeach()
configure_file(Page.cpp.in Page.cpp @ONLY)

ingot_library(IngotServer
  ${CMAKE_CURRENT_BINARY_DIR}/Page.cpp
  CacheScope.cpp
  ChatRequest.cpp
  ChoiceText.cpp
  ChoicesResponse.cpp
  Dispatcher.cpp
  Embeddings.cpp
  HttpConnection.cpp
  HttpServer.cpp
  ItemsResponse.cpp
  JsonBody.cpp
  Metrics.cpp
  Origins.cpp
  Parameters.cpp
  PooledTexts.cpp
  Progress.cpp
  Prompts.cpp
  RequestLog.cpp
  RequestMemory.cpp
  Response.cpp
  ResponsesRequest.cpp
  Scores.cpp
  Scoring.cpp
  Server.cpp
  ServerFlags.cpp
  Service.cpp
  USES IngotFrontend Boost::headers nlohmann_json::nlohmann_json Threads::Threads)
# Boost is slow to optimise, and little time is spent in it.
set_source_files_properties(HttpConnection.cpp HttpServer.cpp PROPERTIES
  COMPILE_DEFINITIONS BOOST_BEAST_USE_STD_STRING_VIEW COMPILE_OPTIONS -O1)
# It only parses flags, and CLI11 is slow to optimise.
set_source_files_properties(ServerFlags.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(ingot-serve ingot-serve.cpp)
target_link_libraries(ingot-serve PRIVATE IngotServer)
install(TARGETS ingot-serve COMPONENT runtime)
