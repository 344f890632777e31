# Makes IngotHwloc, from which the runtime learns how the cores share caches and memory, and
# IngotCodecs, which read image files.

ingot_find_archives(HWLOC hwloc>=2.5)
ingot_find_archives(PNG libpng z)
ingot_find_archives(JPEG libjpeg)
ingot_find_archives(WEBP libwebpdemux webp)
ingot_find_archives(GIF libgif)

if(INGOT_STATIC_RUNNERS)
  ingot_library(IngotArchiveImports support/ArchiveImports.cpp)
endif()

# Makes a target of the archives, with stand-ins for the symbols that ArchiveImports.cpp lists.
function(ingot_import name)
  add_library(${name} INTERFACE)
  if(NOT INGOT_STATIC_RUNNERS)
    target_link_libraries(${name} INTERFACE ${ARGN})
    return()
  endif()
  set(renames "")
  foreach(symbol dlopen program_invocation_name stderr stdout udev_device_get_property_value
          udev_device_new_from_subsystem_sysname udev_device_unref udev_new udev_unref)
    list(APPEND renames --redefine-sym ${symbol}=archive_import_${symbol})
  endforeach()
  foreach(library ${ARGN})
    target_include_directories(${name} SYSTEM INTERFACE
                               $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)
    get_target_property(originals ${library} INTERFACE_LINK_LIBRARIES)
    foreach(original ${originals})
      cmake_path(GET original FILENAME file)
      set(copy ${CMAKE_CURRENT_BINARY_DIR}/${file})
      execute_process(COMMAND ${CMAKE_OBJCOPY} ${renames} ${original} ${copy}.new
                      COMMAND_ERROR_IS_FATAL ANY)
      file(COPY_FILE ${copy}.new ${copy} ONLY_IF_DIFFERENT)
      target_link_libraries(${name} INTERFACE ${copy})
      # Open MPI and libcurl must go on using the system's.
      target_link_options(${name} INTERFACE LINKER:--exclude-libs,${file})
      list(APPEND INGOT_IMPORTED_ARCHIVES ${copy})
    endforeach()
  endforeach()
  target_link_libraries(${name} INTERFACE IngotArchiveImports)
  set(INGOT_IMPORTED_ARCHIVES ${INGOT_IMPORTED_ARCHIVES} PARENT_SCOPE)
endfunction()

ingot_import(IngotHwloc Archives::HWLOC)
ingot_import(IngotCodecs Archives::PNG Archives::JPEG Archives::WEBP Archives::GIF)
