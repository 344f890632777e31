# Makes IngotHwloc, from which the runtime learns how the cores share caches and memory.

ingot_find_archives(HWLOC hwloc>=2.5)
if(NOT INGOT_STATIC_RUNNERS)
  add_library(IngotHwloc ALIAS Archives::HWLOC)
  return()
endif()

# HwlocImports.cpp says why the archive gets stand-ins for these.
set(renames "")
foreach(symbol dlopen program_invocation_name stderr stdout udev_device_get_property_value
        udev_device_new_from_subsystem_sysname udev_device_unref udev_new udev_unref)
  list(APPEND renames --redefine-sym ${symbol}=hwloc_import_${symbol})
endforeach()
get_target_property(original Archives::HWLOC INTERFACE_LINK_LIBRARIES)
set(INGOT_HWLOC_ARCHIVE ${CMAKE_CURRENT_BINARY_DIR}/libhwloc.a)
execute_process(COMMAND ${CMAKE_OBJCOPY} ${renames} ${original} ${INGOT_HWLOC_ARCHIVE}.new
                COMMAND_ERROR_IS_FATAL ANY)
file(COPY_FILE ${INGOT_HWLOC_ARCHIVE}.new ${INGOT_HWLOC_ARCHIVE} ONLY_IF_DIFFERENT)

ingot_library(IngotHwlocImports host/HwlocImports.cpp)
add_library(IngotHwloc INTERFACE)
target_include_directories(IngotHwloc SYSTEM INTERFACE ${HWLOC_INCLUDE_DIRS})
target_link_libraries(IngotHwloc INTERFACE ${INGOT_HWLOC_ARCHIVE} IngotHwlocImports)
# Open MPI must go on using the system's.
target_link_options(IngotHwloc INTERFACE LINKER:--exclude-libs,libhwloc.a)
