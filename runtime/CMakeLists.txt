find_path(INGOT_XXHASH_DIR xxhash.h REQUIRED)
ingot_library(IngotSupport support/Base64.cpp support/Digest.cpp support/Encoding.cpp support/FileGuard.cpp
              support/FileStamp.cpp support/Float16.cpp support/MappedFile.cpp
              support/MemoryLimits.cpp support/OutputFile.cpp support/ProgressLine.cpp
              support/Quantities.cpp
              support/Spelling.cpp support/Terminal.cpp support/Text.cpp support/TokenIds.cpp)
target_include_directories(IngotSupport SYSTEM PRIVATE ${INGOT_XXHASH_DIR})
include(${PROJECT_SOURCE_DIR}/cmake/Imports.cmake)
add_subdirectory(image)
add_subdirectory(text)
add_subdirectory(grammar)
add_subdirectory(reply)

ingot_library(IngotRuntime
  api/ChatApi.cpp
  api/EngineApi.cpp
  api/GrammarApi.cpp
  api/ModelApi.cpp
  api/ReplyApi.cpp
  api/TaskApi.cpp
  api/TextApi.cpp
  backend/Backend.cpp
  backend/Batch.cpp
  backend/Profile.cpp
  cache/KvCache.cpp
  cache/MemoryBudget.cpp
  cache/Pages.cpp
  cache/PagePool.cpp
  cache/PrefixTree.cpp
  cache/PromptFile.cpp
  cache/StatePool.cpp
  cpu/CpuBackend.cpp
  cpu/Pin.cpp
  cpu/Placement.cpp
  cpu/StageWalker.cpp
  cpu/Turns.cpp
  cpu/WeightChecker.cpp
  cuda/CudaBackend.cpp
  cuda/DeviceBatch.cpp
  cuda/DeviceModel.cpp
  cuda/Driver.cpp
  cuda/Module.cpp
  cuda/OldKernels.cpp
  cuda/Stream.cpp
  device/Ranks.cpp
  device/RunnableModel.cpp
  engine/Admission.cpp
  engine/BatchBuilder.cpp
  engine/Engine.cpp
  engine/ImageReader.cpp
  engine/ImageRows.cpp
  engine/Pooler.cpp
  engine/Sampler.cpp
  engine/Scheduler.cpp
  engine/SharedSampling.cpp
  engine/Speculator.cpp
  engine/StepTimes.cpp
  engine/TextInput.cpp
  engine/Tower.cpp
  engine/drafters/Assistant.cpp
  engine/drafters/DraftModel.cpp
  engine/drafters/Drafters.cpp
  engine/drafters/OwnDrafter.cpp
  engine/drafters/PromptLookup.cpp
  group/Collectives.cpp
  group/Group.cpp
  host/Cgroups.cpp
  host/CpuFeatures.cpp
  host/HostMemory.cpp
  host/LazyMemory.cpp
  host/Numa.cpp
  host/ThreadCount.cpp
  host/Topology.cpp
  model/Chunks.cpp
  model/FileCheck.cpp
  model/LoadedModel.cpp
  model/ModelFile.cpp
  model/OldFormats.cpp
  model/Task.cpp
  USES IngotGrammar IngotHwloc IngotReply IngotSupport IngotText Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(api/ModelApi.cpp PROPERTIES
                            COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
# This check of UBSan's reads the 8 bytes before a callee, and an export's first kernel may follow a
# gap between its segments.
target_compile_options(IngotRuntime PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

# The same code as libingot.so, which exports only the functions of its headers.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/libingot.map)
add_library(libingot SHARED $<TARGET_OBJECTS:IngotRuntime>)
target_link_libraries(libingot PRIVATE IngotGrammar IngotHwloc IngotReply IngotSupport IngotText
                      Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(libingot INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_options(libingot PRIVATE LINKER:--version-script=${exports})
set_target_properties(libingot PROPERTIES OUTPUT_NAME ingot VERSION ${PROJECT_VERSION} SOVERSION 0
                      EXPORT_NAME ingot LINK_DEPENDS ${exports})
add_library(Ingot::ingot ALIAS libingot)

if(INGOT_STATIC_RUNNERS)
  include(${PROJECT_SOURCE_DIR}/cmake/StaticLibrary.cmake)
endif()
