// Stand-ins for some of what hwloc's archive imports, under the names that cmake/Hwloc.cmake gives
// them. The archive is built for programs and for finding devices. Within a library it cannot reach
// the C library's variables, and it must neither print nor bring in plugins and udev.
#include <cstdio>

namespace {

FILE *const Silent = fopencookie(nullptr, "w", {});

} // namespace

#pragma GCC visibility push(hidden)
// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

FILE *hwloc_import_stderr = Silent;
FILE *hwloc_import_stdout = Silent;
const char *hwloc_import_program_invocation_name = "ingot";

void *hwloc_import_dlopen(const char *, int) { return nullptr; }

// Once the first has failed, hwloc calls none of the others.
void *hwloc_import_udev_new() { return nullptr; }
void hwloc_import_udev_unref() {}
void hwloc_import_udev_device_new_from_subsystem_sysname() {}
void hwloc_import_udev_device_get_property_value() {}
void hwloc_import_udev_device_unref() {}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
#pragma GCC visibility pop
