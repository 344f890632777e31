# Installs libingot, and what lets find_package and pkg-config find it under any prefix.

include(CMakePackageConfigHelpers)

set(libraries libingot)
if(TARGET libingot-static)
  list(APPEND libraries libingot-static)
endif()
install(TARGETS ${libraries} EXPORT Ingot
        LIBRARY COMPONENT runtime
        ARCHIVE COMPONENT runtime
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES runtime/include/ingot.h runtime/include/ingot_group.h TYPE INCLUDE COMPONENT runtime)

set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/Ingot)
install(EXPORT Ingot NAMESPACE Ingot:: FILE IngotConfig.cmake DESTINATION ${folder}
        COMPONENT runtime)
# The API only grows.
write_basic_package_version_file(IngotConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/IngotConfigVersion.cmake DESTINATION ${folder}
        COMPONENT runtime)

file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/ingot.pc.in ingot.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT runtime)

install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT runtime)
install(DIRECTORY docs TYPE DOC COMPONENT runtime)

# The licences of the libraries within the programs ask that their notices go with them.
function(install_notices component)
  foreach(package ${ARGN})
    if(EXISTS /usr/share/doc/${package}/copyright)
      install(FILES /usr/share/doc/${package}/copyright RENAME ${package}
              DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices COMPONENT ${component})
    endif()
  endforeach()
endfunction()
install_notices(runtime libboost-dev libcli11-dev libxxhash-dev nlohmann-json3-dev)
if(INGOT_STATIC_RUNNERS)
  install_notices(runtime libbsd-dev libedit-dev libgif-dev libhwloc-dev libjpeg62-turbo-dev libmd-dev
                  libncurses-dev libpcre2-dev libpng-dev libstdc++6 libutf8proc-dev libwebp-dev zlib1g-dev)
endif()
if(INGOT_BUILD_COMPILER)
  install_notices(compiler liblld-22-dev)
endif()
if(INGOT_STATIC_LLVM)
  install_notices(compiler libmlir-22-dev libzstd-dev llvm-22-dev)
endif()
