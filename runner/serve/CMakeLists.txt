find_package(Boost 1.74 CONFIG QUIET)
if(NOT Boost_FOUND)
  message(STATUS "ingot-serve is not built: it needs the headers of Boost (libboost-dev)")
  return()
endif()

add_executable(ingot-serve
  ChoiceText.cpp
  Dispatcher.cpp
  Http.cpp
  Metrics.cpp
  Parameters.cpp
  Response.cpp
  Service.cpp
  Sockets.cpp
  ingot-serve.cpp)
target_link_libraries(ingot-serve PRIVATE IngotFrontend libingot Boost::headers
                      nlohmann_json::nlohmann_json Threads::Threads)
# It only parses flags, and CLI11 is slow to optimise.
set_source_files_properties(ingot-serve.cpp PROPERTIES COMPILE_OPTIONS -O0)
ingot_install_runner(ingot-serve runtime)
