#include "compiler/frontend/hub/Fingerprint.h"
#include "compiler/frontend/hub/Hub.h"
#include "compiler/tools/Commands.h"
#include "runtime/support/Error.h"
#include "runtime/support/Terminal.h"

namespace ingot::tools {

void notify(std::string_view notice) { tell(concat("note: ", notice)); }

void ModelFlags::addTo(CLI::App &command) {
  command.add_option("model", model,
                     "A folder, a checkpoint file, a Hugging Face id or address, or an alias");
  command.add_option("--checkpoint-path,--gguf-path", checkpointPath,
                     "A checkpoint, in place of MODEL");
  command
      .add_option("--adapter", adapter,
                  "A LoRA adapter to merge: a folder that PEFT saved, or a Hugging Face id")
      ->check([](const std::string &text) { return text.empty() ? "it names nothing" : ""; });
  command
      .add_option("--assistant", assistant, "Gemma 4's assistant, to draft with; named as MODEL")
      ->check([](const std::string &text) { return text.empty() ? "it names nothing" : ""; });
  CLI::Option *projector =
      command.add_option("--mmproj", source.projectorPath,
                         "The vision tower of a GGUF file; default: its own beside it");
  command.add_flag("!--no-vision", source.wantsTower, "Leave the vision tower out")
      ->excludes(projector);
  command.add_option("--params-path", source.paramsPath, "JSON with what the checkpoint lacks");
  command.add_option("-z,--tokenizer-path", source.tokenizerPath,
                     "A tokenizer, in place of the checkpoint's");
}

CheckpointSource ModelFlags::resolve() const {
  if (model.empty() == checkpointPath.empty())
    fail("name the model once: as MODEL, with --checkpoint-path or with --gguf-path");
  CheckpointSource resolved = source;
  // First, since a mistyped path should not have to wait for the download of the base.
  if (hasAdapter())
    resolved.adapterPath = resolveModel(adapter);
  if (!assistant.empty())
    resolved.assistantPath = resolveModel(assistant);
  resolved.findBase = [](const std::string &base) { return resolveModel(base); };
  resolved.path = model.empty() ? std::filesystem::path(checkpointPath) : resolveModel(model);
  return resolved;
}

std::string ModelFlags::fingerprint() const {
  const CheckpointSource resolved = resolve();
  std::string text = fingerprintOfModel(resolved.path);
  if (const std::optional<std::filesystem::path> base = findNamedBase(resolved))
    text += fingerprintOfModel(*base);
  return text;
}

std::string ModelFlags::fingerprintOfAdditions() const {
  return concat(fingerprintOfFile(source.paramsPath), "\n",
                hasAdapter() ? fingerprintOfModel(resolveModel(adapter)) : "", "\n",
                source.tokenizerPath.empty() ? "" : fingerprintOfModel(source.tokenizerPath), "\n",
                source.wantsTower ? fingerprintOfFile(source.projectorPath) : "no vision",
                assistant.empty() ? "" : fingerprintOfModel(resolveModel(assistant)));
}

Checkpoint ModelFlags::read() const {
  Checkpoint checkpoint = readCheckpoint(resolve());
  std::ranges::for_each(checkpoint.notices, notify);
  return checkpoint;
}

void RecipeFlags::addTo(CLI::App &command) {
  command.add_option("--dtype", dtype, "fp32, fp16 or bf16; by default weights keep their type");
  command.add_option("--quantize,--quant", quantize,
                     "A recipe: inline JSON, a JSON file, int8, int4, int4-quick or int3");
}

} // namespace ingot::tools
