#include "runner/mpi/Cores.h"

#include <bitset>
#include <mpi.h>
#include <sched.h>
#include <unistd.h>
#include <vector>

namespace ingot::runner {
namespace {

/// The kernel refuses a mask that is smaller than its own, which has at most 8,192 bits.
using Mask = std::bitset<8192>;

Mask affinityOf(pid_t process) {
  Mask mask;
  sched_getaffinity(process, sizeof mask, reinterpret_cast<cpu_set_t *>(&mask));
  return mask;
}

} // namespace

Cores Cores::survey() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int ranks = 0;
  MPI_Comm_size(machine, &ranks);
  const Mask own = affinityOf(0);
  std::vector<Mask> masks(ranks);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, masks.data(), sizeof own, MPI_BYTE, machine);
  MPI_Comm_free(&machine);

  Mask all;
  uint32_t sharers = 0;
  for (const Mask &mask : masks) {
    all |= mask;
    sharers += (mask & own).any();
  }
  return {.own = static_cast<int>(own.count()),
          .sharers = sharers,
          .ofAllRanks = static_cast<int>(all.count()),
          .ofLauncher = static_cast<int>(affinityOf(getppid()).count())};
}

} // namespace ingot::runner
