#include "compiler/tools/ExportFlags.h"

namespace ingot::tools {

void addExportCommand(CLI::App &app) {
  const auto flags = std::make_shared<ExportFlags>();
  CLI::App &command = *app.add_subcommand("export", "Compile a model into one .so");
  flags->addTo(command);
  flags->addOutputFlagsTo(command);
  command.footer("Example:\n  ingot export HuggingFaceTB/SmolLM2-135M-Instruct \\\n"
                 "    --quantize '{\"linear:int4\": {\"groupsize\": 32}}' -o model.so");
  command.callback([flags] { flags->run(); });
}

} // namespace ingot::tools
