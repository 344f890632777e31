// Rank 0 is ingot-run: it alone reads, samples and prints. The other ranks follow it in libingot.
#include "runner/mpi/Cores.h"
#include "runner/mpi/World.h"
#include "runner/terminal/Command.h"
#include "runner/terminal/Reply.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/ShardPath.h"

#include <filesystem>
#include <iostream>
#include <unistd.h>

using namespace ingot;
using namespace ingot::runner;

namespace {

constexpr Program Runner = {
    .name = "ingot-run-mpi",
    .summary = "Runs a model that `ingot export --tensor-parallel N` split over N ranks.",
    .examples =
        "Example:\n"
        "  ingot export HuggingFaceTB/SmolLM2-135M-Instruct --tensor-parallel 2 -o split.so\n"
        "  mpirun -n 2 --bind-to none ingot-run-mpi split.so -t 0 -i \"Once upon a time\""};

/// Whether any rank has failed. The first that has says why.
bool anyFailed(const World &world, const std::optional<std::string> &failure) {
  const int first = world.firstWhere(failure.has_value());
  if (first == world.rank())
    note("error: ", first == 0 ? "" : concat("rank ", first, ": "), *failure);
  return first >= 0;
}

/// mpirun gives each of two ranks one core, however large their machines are.
void warnOfIdleCores(const World &world, const Cores &cores, uint32_t threads) {
  const bool wantsMore = threads == 0 || threads > static_cast<uint32_t>(cores.own);
  if (world.firstWhere(wantsMore && cores.ofAllRanks < cores.ofLauncher) == world.rank())
    note("note: the ranks on the machine of rank ", world.rank(), " are bound to ",
         cores.ofAllRanks, " of its ", cores.ofLauncher,
         " CPUs; `mpirun --bind-to none` lets them use all");
}

void lead(const World &world, const IngotGroup &group, const Command &command,
          const IngotModelOptions &options) {
  {
    const ModelHandle model = create(ingot_model_close, ingot_group_open, &group,
                                     command.common.modelPath.c_str(), &options);
    showNotice(*model);
    runCommand(*model, command);
  }
  if (const World::Traffic &traffic = world.traffic(); command.common.profile)
    note("rank 0: ", traffic.exchanges, " exchanges, ", traffic.bytesSent, " bytes sent, ",
         traffic.bytesReceived, " bytes received");
}

void follow(const IngotGroup &group, const Command &command, const IngotModelOptions &options) {
  if (ingot_group_follow(&group, command.common.modelPath.c_str(), &options,
                         command.common.threads) == INGOT_OK)
    return;
  note("error: rank ", group.rank, ": ", ingot_last_error());
  MPI_Abort(MPI_COMM_WORLD, Refused);
}

} // namespace

int main(int argc, char **argv) {
  World world;
  guardFiles("error: ");
  // mpirun gives each rank a terminal, wherever its own output goes.
  if (std::error_code ignored;
      !std::filesystem::is_character_file(concat("/proc/", getppid(), "/fd/1"), ignored))
    printsToTerminal() = false;
  std::optional<Command> command;
  std::string chatTemplate;
  const auto prepare = [&] {
    std::ostream nowhere(nullptr);
    command = parseCommand(Runner, argc, argv, world.rank() == 0 ? std::cout : nowhere);
    if (command && world.rank() == 0)
      chatTemplate = readChatTemplate(command->common);
  };
  if (anyFailed(world, failureOf(prepare)))
    return Refused;
  if (world.firstWhere(!command) >= 0)
    return 0;

  for (int rank = 0; rank < world.size(); ++rank)
    noteInput(shardPath(command->common.modelPath, rank));
  watchInput(shardPath(command->common.modelPath, world.rank()));

  const Cores cores = Cores::survey();
  warnOfIdleCores(world, cores, command->common.threads);
  const IngotGroup group = world.group(cores.sharers);
  const IngotModelOptions options = modelOptionsOf(command->common, chatTemplate);
  const auto run = [&] {
    if (world.rank() == 0)
      lead(world, group, *command, options);
    else
      follow(group, *command, options);
  };
  return anyFailed(world, failureOf(run)) ? Refused : 0;
}
