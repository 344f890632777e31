// Stand-ins for some of what the archives of hwloc, libpng and libjpeg import, under the names that
// cmake/Imports.cmake gives them. The archives are built for programs. Within a library they cannot
// reach the C library's variables, and they must neither print nor bring in plugins and udev.
#include <cstdio>

namespace {

FILE *const Silent = fopencookie(nullptr, "w", {});

} // namespace

#pragma GCC visibility push(hidden)
// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

FILE *archive_import_stderr = Silent;
FILE *archive_import_stdout = Silent;
const char *archive_import_program_invocation_name = "ingot";

void *archive_import_dlopen(const char *, int) { return nullptr; }

// Once the first has failed, hwloc calls none of the others.
void *archive_import_udev_new() { return nullptr; }
void archive_import_udev_unref() {}
void archive_import_udev_device_new_from_subsystem_sysname() {}
void archive_import_udev_device_get_property_value() {}
void archive_import_udev_device_unref() {}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
#pragma GCC visibility pop
