#include "compiler/calibrate/Calibrate.h"
#include "compiler/eager/Eager.h"
#include "compiler/tools/Commands.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/Error.h"

namespace ingot::tools {

void RunFlags::addTo(CLI::App &command, runner::FrontendOptions &frontend) {
  model.addTo(command);
  recipeFlags.addTo(command);
  CLI::Option *exported = command.add_option(
      "--dso-path", exportPath, "Run this export instead of eager; MODEL is then not read");
  command.add_option("--variant", frontend.variant, "Its code to run; default: the best")
      ->needs(exported);
}

runner::ModelHandle RunFlags::open(runner::FrontendOptions frontend, std::string_view device) {
  Recipe recipe = recipeFlags.read();
  if (!exportPath.empty()) {
    if (device == "cuda" && !ModelFile(exportPath).variants().front().needsGpu())
      fail(exportPath, " was exported for a CPU; export it again with --device cuda");
    if (recipe != Recipe())
      notify(concat(exportPath, " keeps the recipe of its export; --dtype and --quantize are for "
                                "the eager model"));
    if (model.hasAdapter())
      notify(
          concat(exportPath, " keeps the weights of its export; --adapter is for the eager model"));
    frontend.tokenizerPath = model.tokenizerPath();
    return runner::openModel(exportPath, frontend);
  }

  if ((device.empty() ? recipe.device : device) == "cuda")
    fail("the eager model runs only on the CPU; give --device cpu");
  checkpoint = model.read();
  calibrate(checkpoint, recipe, {.notify = notify});
  std::vector<std::string> notices;
  HostedModel hosted = eager::hostModel(checkpoint, recipe, "the checkpoint", notices);
  std::ranges::for_each(notices, notify);
  const std::string chatTemplate = runner::readChatTemplate(frontend);
  const IngotModelOptions options{.size = sizeof options,
                                  .chat_template =
                                      chatTemplate.empty() ? nullptr : chatTemplate.c_str()};
  return {openHostedModel(std::move(hosted), &options), ingot_model_close};
}

} // namespace ingot::tools
