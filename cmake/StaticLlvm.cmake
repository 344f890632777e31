# Links IngotMlir with the archives of LLVM and MLIR. Debian's own targets for them lead back to the
# shared libraries, so all archives are offered, and the linker takes what is used.

file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
find_library(INGOT_ZLIB libz.a REQUIRED)
find_library(INGOT_ZSTD libzstd.a REQUIRED)

# lld starts every back end. Empty functions in the place of those that no export needs keep them
# out of the program, which halves it.
set(unused ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused AArch64 NVPTX X86)
# Nor does it optimise at link time, for which Debian's LLVM would call getPollyPluginInfo().
set(functions "void _Z18getPollyPluginInfov(void) { __builtin_trap(); }\n")
foreach(backend ${unused})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    string(APPEND functions "void LLVMInitialize${backend}${part}(void) {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/UnusedBackEnds.c CONTENT "${functions}")
add_library(IngotUnusedBackEnds OBJECT ${PROJECT_BINARY_DIR}/generated/UnusedBackEnds.c)

list(JOIN archives , archives)
target_link_libraries(IngotMlir INTERFACE $<TARGET_OBJECTS:IngotUnusedBackEnds>
                      -Wl,--start-group,${archives},--end-group ${INGOT_ZLIB} ${INGOT_ZSTD}
                      Threads::Threads rt ${CMAKE_DL_LIBS})
set_property(TARGET lldCommon PROPERTY INTERFACE_LINK_LIBRARIES IngotMlir)
set_property(TARGET lldELF PROPERTY INTERFACE_LINK_LIBRARIES lldCommon)
