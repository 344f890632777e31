# Builds for glibc 2.28 and later, with the sysroot and libraries that scripts/wheel fetches. The C++
# library is linked in, since a system so old has one that is too old for C++20.
cmake_path(SET carried NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build/manylinux/conda)
set(triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
file(GLOB gcc ${carried}/lib/gcc/${triple}/12.*)

set(sysroot "--sysroot=${carried}/${triple}/sysroot --gcc-install-dir=${gcc}")
set(CMAKE_C_FLAGS_INIT "${sysroot} -ffunction-sections -fdata-sections")
# Debian's headers come last, for the libraries that are taken from its archives.
set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu)
string(JOIN " " CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT}
       -stdlib++-isystem ${gcc}/include/c++ -stdlib++-isystem ${gcc}/include/c++/${triple}
       -idirafter /usr/include -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
set(CMAKE_LIBRARY_PATH /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})

set(link "-fuse-ld=lld -static-libstdc++ -L${carried}/${triple}/lib -pthread")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${link})
# Unlike a RUNPATH, an RPATH is searched before LD_LIBRARY_PATH, which may have another libcurl.
set(CMAKE_EXE_LINKER_FLAGS_INIT "${link} -Wl,--gc-sections,--disable-new-dtags")

set(CURL_ROOT ${carried})
set(OPENSSL_ROOT_DIR ${carried})
set(OPENSSL_CRYPTO_LIBRARY ${carried}/lib/libcrypto.so CACHE FILEPATH "")
set(CMAKE_PROJECT_Ingot_INCLUDE ${CMAKE_CURRENT_LIST_DIR}/NewerGlibc.cmake)
