find_package(Boost 1.74 CONFIG QUIET)
if(NOT Boost_FOUND AND INGOT_BUILD_COMPILER)
  message(FATAL_ERROR "`ingot serve` needs the headers of Boost (libboost-dev)")
endif()
if(NOT Boost_FOUND)
  message(STATUS "ingot-serve is not built: it needs the headers of Boost (libboost-dev)")
  return()
endif()

set(http ../http/HttpConnection.cpp ../http/HttpServer.cpp)
ingot_library(IngotServer ${http} Server.cpp ServerFlags.cpp USES IngotService Boost::headers)
# Boost is slow to optimise, and little time is spent in it.
set_source_files_properties(${http} PROPERTIES
  COMPILE_DEFINITIONS BOOST_BEAST_USE_STD_STRING_VIEW COMPILE_OPTIONS -O1)
# It only parses flags, and CLI11 is slow to optimise.
set_source_files_properties(ServerFlags.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(ingot-serve ingot-serve.cpp)
target_link_libraries(ingot-serve PRIVATE IngotServer)
install(TARGETS ingot-serve COMPONENT runtime)
