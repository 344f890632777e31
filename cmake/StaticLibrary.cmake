# Builds libingot.a as one object that holds all that it needs but the C library, and in which only
# the API is global. So a C program can link it, and so can one with a PCRE2 or libstdc++ of its own.

set(parts ${INGOT_IMPORTED_ARCHIVES})
foreach(library IngotGrammar XGrammar IngotReply IngotSchema IngotText IngotSupport
        IngotImage IngotArchiveImports IngotNewerGlibc)
  if(TARGET ${library})
    list(APPEND parts $<TARGET_FILE:${library}>)
  endif()
endforeach()
foreach(library Archives::PCRE2 Archives::UTF8PROC)
  get_target_property(files ${library} INTERFACE_LINK_LIBRARIES)
  list(APPEND parts ${files})
endforeach()

separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_SHARED_LINKER_FLAGS}")
if(CMAKE_CXX_COMPILER_TARGET)
  list(APPEND flags --target=${CMAKE_CXX_COMPILER_TARGET})
endif()
set(object ${CMAKE_CURRENT_BINARY_DIR}/ingot.o)
add_custom_command(
  OUTPUT ${object}
  # Inline functions leave their groups, or a program's copy would replace one that is local here.
  COMMAND ${CMAKE_CXX_COMPILER} ${flags} -w -r -nostdlib -o ${object} -Wl,--force-group-allocation
          $<TARGET_OBJECTS:IngotRuntime> -Wl,--start-group ${parts} -l:libstdc++.a -Wl,--end-group
  # The inline variables that GCC marks as unique can be made local only by way of weak ones.
  COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol=_Z* ${object}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=ingot_* --strip-debug ${object}
  DEPENDS $<TARGET_OBJECTS:IngotRuntime> ${parts}
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(libingot-static STATIC ${object})
target_link_libraries(libingot-static INTERFACE m pthread ${CMAKE_DL_LIBS})
target_include_directories(libingot-static INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(libingot-static PROPERTIES OUTPUT_NAME ingot EXPORT_NAME static
                      LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_library(Ingot::static ALIAS libingot-static)
