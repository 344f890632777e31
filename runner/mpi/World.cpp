#include "runner/mpi/World.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace ingot::runner {
namespace {

/// MPI counts in `int`.
constexpr size_t MessageBytes = size_t{1} << 30;

/// MPI waits by spinning. A wait longer than this is for the user, such as for a chat's next turn.
constexpr std::chrono::seconds SpinTime(1);
constexpr std::chrono::milliseconds Nap(1);

} // namespace

World::World() {
  int provided = 0;
  // -m batch steps the engine on a thread of its own.
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &ownRank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

World::~World() { MPI_Finalize(); }

IngotGroup World::group(uint32_t ranksSharingCores) {
  return {.size = sizeof(IngotGroup),
          .rank = static_cast<uint32_t>(ownRank),
          .ranks = static_cast<uint32_t>(ranks),
          .ranks_sharing_cores = ranksSharingCores,
          .exchange =
              [](void *world, const IngotTransfer *transfers) noexcept {
                static_cast<World *>(world)->exchange(transfers);
                return 0;
              },
          .context = this};
}

void World::exchange(const IngotTransfer *transfers) {
  const auto post = [&](auto function, auto *data, size_t bytes, int peer) {
    for (size_t done = 0; done < bytes; done += MessageBytes)
      function(data + done, static_cast<int>(std::min(bytes - done, MessageBytes)), MPI_BYTE, peer,
               /*tag=*/0, MPI_COMM_WORLD, &requests.emplace_back());
  };
  requests.clear();
  // Each rank starts with another peer, so that all do not send to the same one at once.
  for (int distance = 1; distance < ranks; ++distance) {
    const int peer = (ownRank + distance) % ranks;
    const IngotTransfer &transfer = transfers[peer];
    post(MPI_Irecv, static_cast<char *>(transfer.receive), transfer.receive_bytes, peer);
    post(MPI_Isend, static_cast<const char *>(transfer.send), transfer.send_bytes, peer);
    counted.bytesSent += transfer.send_bytes;
    counted.bytesReceived += transfer.receive_bytes;
  }
  ++counted.exchanges;

  const auto start = std::chrono::steady_clock::now();
  for (int isDone = 0; !isDone;) {
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &isDone, MPI_STATUSES_IGNORE);
    if (!isDone && std::chrono::steady_clock::now() - start > SpinTime)
      std::this_thread::sleep_for(Nap);
  }
}

int World::firstWhere(bool condition) const {
  int first = condition ? ownRank : ranks;
  MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  return first == ranks ? -1 : first;
}

} // namespace ingot::runner
