#include "compiler/frontend/checkpoint/Vision.h"

#include "compiler/frontend/checkpoint/Adapter.h"
#include "compiler/frontend/checkpoint/FileChoice.h"
#include "compiler/frontend/towers/VisionTower.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"
#include "runtime/text/Tokenizer.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

void explainAbsence(Checkpoint &checkpoint, std::string_view reason) {
  checkpoint.notices.push_back(concat("the model will take no images, since ", reason));
}

template <typename Work>
void advisingOnFailure(Work work) try {
  work();
} catch (const Error &error) {
  fail(error.what(), " (--no-vision leaves the vision tower out)");
}

bool canTakeImages(const Checkpoint &checkpoint) {
  return checkpoint.config.hasLogits() && !checkpoint.config.isEncoder &&
         checkpoint.task.purpose == Task::Purpose::Generate;
}

void checkFit(const VisionTower &tower, const ModelConfig &text) {
  const image::Settings &settings = tower.settings;
  if (tower.input.deepLayers > text.layers)
    fail("the vision tower has features for ", tower.input.deepLayers,
         " layers, but the model has only ", text.layers);
  if (settings.fedToken >= text.vocabSize)
    fail("the token for padding is ", settings.fedToken, ", which the model lacks");
  if (settings.attendsBothWays && settings.mostTokens() > limits::MaxJointTokens)
    fail("an image has up to ", settings.mostTokens(),
         " tokens that attend to each other, and at "
         "most ",
         limits::MaxJointTokens, " are implemented; lower 'max_soft_tokens'");
}

/// The tower has read its config.
void attach(Checkpoint &checkpoint, const std::shared_ptr<VisionTower> &tower, FoundTensors found,
            Naming naming, const std::string &origin) {
  image::Settings &settings = tower->settings;
  settings.attendsBothWays = !checkpoint.config.bothWaysLayers.empty();
  settings.verify();
  checkFit(*tower, checkpoint.config);

  const auto model = std::make_shared<Checkpoint>();
  ModelConfig &config = model->config = tower->config;
  config.family = checkpoint.config.family + " vision";
  config.vocabSize = 1;
  config.contextLength = settings.mostTokens() * settings.merge * settings.merge;
  config.isEncoder = true;
  if (config.layers != 0) {
    completeConfig(config, origin);
    model->entries.push_back({std::string(names::Tower), [tower](auto &m) { tower->encode(m); }});
  }
  model->entries.push_back(
      {std::string(names::Projector), [tower](auto &m) { tower->project(m); }});
  TensorMap tensors(*model, std::move(found), naming, origin, origin, checkpoint.notices);
  tensors.claimAll();
  tower->mapTensors(tensors);
  tensors.finish();
  if (!config.ropeAxes.empty())
    defineAxes(*model, config.ropeAxes, names::PatchAxes);

  if (!checkpoint.config.ropeAxes.empty())
    defineAxes(checkpoint, checkpoint.config.ropeAxes, names::PositionAxes);
  checkpoint.config.images = tower->input;
  checkpoint.task.images = settings;
  checkpoint.tower = model;
}

/// The first files of llama.cpp's have the two linears of a feed-forward block under each other's
/// names.
void mendSwappedLinears(FoundTensors &tensors, const ModelConfig &config) {
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string up = concat("v.blk.", layer, ".ffn_up");
    const std::string down = concat("v.blk.", layer, ".ffn_down");
    const auto stored = tensors.find(up + ".weight");
    if (stored == tensors.end() || stored->second.open()->rows == config.ffnDim)
      continue;
    for (const char *end : {".weight", ".bias"})
      if (tensors.contains(up + end) && tensors.contains(down + end))
        std::swap(tensors[up + end], tensors[down + end]);
  }
}

std::string projectorOf(const GgufFile &file) {
  return file.string("clip.vision.projector_type")
      .value_or(file.string("clip.projector_type").value_or(""));
}

/// Null unless the file has a tower that we have, for a model of this architecture and width.
const TowerEntry *towerFor(const GgufFile &file, const GgufFile &model, int64_t dim) {
  const std::string architecture = model.string("general.architecture").value_or("");
  for (const TowerEntry *entry : allTowers())
    if (entry->ggufProjector == projectorOf(file) &&
        std::ranges::count(entry->ggufArchitectures, architecture) != 0 &&
        file.integer("clip.vision.projection_dim") == dim)
      return entry;
  return nullptr;
}

/// A folder may hold several models, and another's tower would fit without a word of complaint. So
/// it must have the model's name, unless the model is the only one.
std::optional<fs::path> findProjectorFile(Checkpoint &checkpoint, const GgufFile &model) {
  const fs::path folder = "." / fs::path(model.origin()).parent_path();
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, ignored))
    names.push_back(entry.path().filename().string());
  const auto isAlone = std::ranges::count_if(names, [](const std::string &name) {
                         return mayHoldWeights(name) && lowerCase(name).ends_with(".gguf");
                       }) == model.integer("split.count").value_or(1);
  std::optional<std::string> other;
  for (const std::string &name : projectorFiles(names)) {
    const GgufFile file(openModelFile(folder / name));
    if (!towerFor(file, model, checkpoint.config.dim))
      continue;
    const std::optional<std::string> title = file.string("general.name");
    if (isAlone || (title && title == model.string("general.name")))
      return folder / name;
    other = name;
  }
  if (other)
    explainAbsence(checkpoint, concat("nothing shows that ", *other,
                                      " is its own; if so, name that "
                                      "with --mmproj"));
  return std::nullopt;
}

} // namespace

void readTower(Checkpoint &checkpoint, const JsonValue &config, const fs::path &folder,
               StoredArrays &arrays, const Adapter *adapter) {
  const auto entry = std::ranges::find_if(allTowers(), [&](const TowerEntry *each) {
    return std::ranges::count(each->modelTypes, config["model_type"].string()) != 0;
  });
  FoundTensors found;
  for (const auto &[stored, array] : arrays)
    // SigLIP's head pools a whole image, which no language model asks for.
    if (const auto name = nameInTower(stored); name && !name->starts_with("tower.head."))
      found[*name] = {.file = array.file->path().string(), .array = array};
  if (entry == allTowers().end() || found.empty() || !canTakeImages(checkpoint))
    return;

  const auto isQuantized = [](const auto &each) { return !each.second.array.floatType(); };
  const auto isOfTower = [](std::string_view name) { return nameInTower(name).has_value(); };
  advisingOnFailure([&] {
    std::optional<ProcessorJson> processor;
    if (adapter != nullptr)
      processor = ProcessorJson::find(adapter->folder());
    if (!processor)
      processor = ProcessorJson::find(folder);
    if (!processor) {
      explainAbsence(checkpoint, "its folder has no preprocessor_config.json");
    } else if (std::ranges::any_of(found, isQuantized)) {
      explainAbsence(checkpoint, "a vision tower that is quantized already is not implemented");
    } else if (adapter != nullptr && adapter->changesAny(isOfTower)) {
      explainAbsence(checkpoint, "the adapter changes its vision tower; merge the two with PEFT");
    } else {
      const std::shared_ptr<VisionTower> tower = (*entry)->make();
      tower->textDim = checkpoint.config.dim;
      tower->readConfig(config, *processor);
      processor->refuseUnread();
      attach(checkpoint, tower, std::move(found), Naming::HuggingFace, config.origin());
      std::erase_if(arrays, [&](const auto &each) { return isOfTower(each.first); });
    }
  });
}

void readGgufTower(Checkpoint &checkpoint, const GgufFile &model, const fs::path &named) {
  if (!canTakeImages(checkpoint))
    return;
  advisingOnFailure([&] {
    const std::optional<fs::path> path =
        named.empty() ? findProjectorFile(checkpoint, model) : named;
    if (!path)
      return;
    GgufFile file(openModelFile(*path));
    const TowerEntry *entry = towerFor(file, model, checkpoint.config.dim);
    if (!entry)
      fail(file.origin(), ": its projector is ", quote(projectorOf(file)),
           ", which is not implemented or not of ", model.origin(), "; Ingot has ",
           listed(allTowers(), [](const TowerEntry *each) { return each->ggufProjector; }));
    const std::shared_ptr<VisionTower> tower = entry->make();
    tower->textDim = checkpoint.config.dim;
    tower->readGguf(GgufKeys(file, "clip.vision", checkpoint.notices));
    // Those for sound.
    std::erase_if(file.tensors, [](const auto &each) {
      return each.first.starts_with("a.") || each.first.starts_with("mm.a.");
    });
    mendSwappedLinears(file.tensors, tower->config);
    attach(checkpoint, tower, std::move(file.tensors), Naming::Gguf, file.origin());
    if (named.empty())
      checkpoint.notices.push_back("taking the vision tower from " + path->filename().string());
  });
}

void checkTokensOfTower(Checkpoint &checkpoint) {
  if (!checkpoint.tower)
    return;
  const std::string placeholder = checkpoint.task.images->spelling.placeholder;
  if (checkpoint.tokenizer.empty() ||
      !Tokenizer(checkpoint.tokenizer).findAddedToken(placeholder)) {
    explainAbsence(checkpoint, concat("it has no tokenizer with ", placeholder));
    checkpoint.dropTower();
  }
}

} // namespace ingot
