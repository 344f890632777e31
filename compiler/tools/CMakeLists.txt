add_executable(ingot CacheCommand.cpp CachedExports.cpp CompletionCommand.cpp DiffCommand.cpp
               EvalCommand.cpp
               ExportCommand.cpp ExportFlags.cpp GenerateCommand.cpp InspectCommand.cpp
               ModelFlags.cpp Room.cpp RunCommand.cpp RunFlags.cpp ingot.cpp)
target_link_libraries(ingot PRIVATE IngotCalibrate IngotCheckpoint IngotCommand IngotDiff IngotExport
                      IngotHub IngotServer)
# These files only parse flags and print, and optimising CLI11 is slow.
target_compile_options(ingot PRIVATE -O0)
target_precompile_headers(ingot PRIVATE <CLI/CLI.hpp>)
if(INGOT_STATIC_LLVM)
  # scripts/wheel puts libcurl and OpenBLAS there.
  set_target_properties(ingot PROPERTIES INSTALL_RPATH $ORIGIN/../lib/ingot)
else()
  set_target_properties(ingot PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(TARGETS ingot COMPONENT compiler)

add_executable(ingot-opt ingot-opt.cpp)
target_link_libraries(ingot-opt PRIVATE IngotCpuKernels IngotFuse IngotGpuKernels IngotRecipePasses
                      IngotShard)
target_compile_options(ingot-opt PRIVATE -O0)
