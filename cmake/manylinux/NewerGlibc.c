/* All that Debian's archives of LLVM use of a glibc newer than 2.28. Anything more fails to link.
 */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)

/* 0 is always allowed: counts of references are then atomic, even before there is a second thread.
 */
char __libc_single_threaded = 0;

uint32_t arc4random(void) {
  uint32_t value;
  if (getentropy(&value, sizeof value) != 0)
    abort();
  return value;
}

struct mallinfo2 {
  size_t counts[10];
};

/* LLVM asks only for its reports of timing, which Ingot never prints. */
struct mallinfo2 mallinfo2(void) { return (struct mallinfo2){{0}}; }
