#include "compiler/frontend/checkpoint/SentenceTransformers.h"

#include "compiler/frontend/files/ByteReader.h"
#include "compiler/frontend/files/JsonValue.h"
#include "runtime/support/MappedFile.h"
#include "runtime/support/Text.h"

#include "compiler/frontend/checkpoint/Heads.h"
#include "compiler/frontend/files/Safetensors.h"
#include "compiler/frontend/files/Tensors.h"
#include "compiler/frontend/files/TorchFile.h"
#include "runtime/support/Limits.h"
#include <algorithm>
#include <array>
#include <cmath>

namespace ingot {
namespace {

namespace fs = std::filesystem;

struct Mode {
  std::string_view name;
  /// Older versions have a flag for each mode.
  std::string_view flag;
  IngotPooling pooling;
};

constexpr auto Modes = std::to_array<Mode>(
    {{"lasttoken", "pooling_mode_lasttoken", INGOT_POOLING_LAST},
     {"cls", "pooling_mode_cls_token", INGOT_POOLING_FIRST},
     {"max", "pooling_mode_max_tokens", INGOT_POOLING_MAX},
     {"mean", "pooling_mode_mean_tokens", INGOT_POOLING_MEAN},
     {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", INGOT_POOLING_SQRT_MEAN},
     {"weightedmean", "pooling_mode_weightedmean_tokens", INGOT_POOLING_WEIGHTED_MEAN}});

IngotPooling poolingOf(const JsonValue &config) {
  const JsonValue named = config["pooling_mode"];
  std::vector<std::string> names;
  if (named)
    for (const JsonValue &name : named.isList() ? named.elements() : std::vector{named})
      names.push_back(name.string());
  else
    for (const Mode &mode : Modes)
      if (config[mode.flag].flag(false))
        names.emplace_back(mode.name);
  if (names.empty())
    return INGOT_POOLING_MEAN;
  const auto *mode = std::ranges::find(Modes, names[0], &Mode::name);
  if (names.size() > 1 || mode == Modes.end())
    fail(config.origin(), ": the pooling ", quote(listed(names)), " is not implemented");
  return mode->pooling;
}

void readPrompts(Task &task, const fs::path &folder) {
  const JsonValue config = JsonValue::readIfPresent(folder / "config_sentence_transformers.json");
  if (const JsonValue size = config["truncate_dim"])
    size.refuse("is not implemented; a request can ask for `dimensions`");
  for (const std::string &name : config["prompts"].keys())
    task.prompts[name] = config["prompts"][name].string("");
  if (const JsonValue name = config["default_prompt_name"])
    task.defaultPrompt = config["prompts"][name.string()].string();
}

void readTextSettings(Checkpoint &checkpoint, const fs::path &folder) {
  Task &task = checkpoint.task;
  const JsonValue config = JsonValue::readIfPresent(folder / "sentence_bert_config.json");
  task.lowersCase = config["do_lower_case"].flag(false);
  task.maxTokens = config["max_seq_length"].count(INT32_MAX, 0);
  // Newer versions save that setting with the tokenizer.
  const JsonValue saved =
      JsonValue::readIfPresent(folder / "tokenizer_config.json")["model_max_length"];
  if (task.maxTokens == 0 &&
      saved.number().value_or(INFINITY) < static_cast<double>(checkpoint.config.contextLength))
    task.maxTokens = saved.count(INT32_MAX);

  // With this, even a plain text goes through the chat template.
  const JsonValue message = config["modality_config"]["message"];
  if (message && task.purpose != Task::Purpose::Classify)
    message.refuse("is not implemented for embeddings");
  task.pairsAsChat = static_cast<bool>(message);
  const JsonValue processing = config["processing_kwargs"];
  for (const std::string &stage : processing.keys())
    for (const std::string &key : processing[stage].keys())
      if (stage != "chat_template" || key != "add_generation_prompt")
        processing[stage][key].refuse("is not implemented");
  task.addsGenerationPrompt = processing["chat_template"]["add_generation_prompt"].flag(false);
}

std::optional<Activation> activationOf(const JsonValue &name) {
  const std::string path = name.string("torch.nn.modules.activation.Tanh");
  const std::string_view type =
      path.starts_with("torch.") ? std::string_view(path).substr(path.rfind('.') + 1) : "";
  if (type == "Identity")
    return std::nullopt;
  for (const auto &[known, function] : {std::pair{"Tanh", Activation::Tanh},
                                        {"ReLU", Activation::Relu},
                                        {"GELU", Activation::Gelu},
                                        {"SiLU", Activation::Silu},
                                        {"Sigmoid", Activation::Sigmoid}})
    if (type == known)
      return function;
  name.refuse("is ", quote(path), ", which is not implemented");
}

/// Returns the width of its result.
int64_t readDense(Checkpoint &checkpoint, const fs::path &folder, int64_t inputs) {
  const JsonValue config = JsonValue::read(folder / "config.json");
  if (config["use_residual"].flag(false))
    config["use_residual"].refuse("is not implemented");
  Head &head = checkpoint.config.head;
  if (const JsonValue from = config["module_input_name"];
      from.string("sentence_embedding") != "sentence_embedding" ||
      head.kind == Head::Kind::Projection)
    from.refuse("is implemented only as the pooled embedding, before any score");
  const JsonValue to = config["module_output_name"];
  if (to.string("") == "scores")
    head.kind = Head::Kind::Projection;
  else if (to.string("sentence_embedding") != "sentence_embedding")
    to.refuse("is ", quote(to.string()), ", which is not implemented");
  head.projections.push_back({activationOf(config["activation_function"])});

  const bool isPickled =
      !exists(folder / "model.safetensors") && exists(folder / "pytorch_model.bin");
  const SharedFile file =
      openModelFile(folder / (isPickled ? "pytorch_model.bin" : "model.safetensors"));
  const StoredArrays arrays = isPickled ? readTorchFile(file).arrays : readSafetensors(file);
  const auto take = [&](const char *name, const std::vector<int64_t> &shape) {
    const auto found = arrays.find(name);
    if (found == arrays.end())
      fail(file->path().string(), ": tensor ", quote(name), " is missing");
    if (found->second.shape != shape)
      found->second.refuse("has the shape ", describeShape(found->second.shape), ", but ",
                           config.origin(), " and the module before imply ", describeShape(shape));
    return floatTensor(found->second);
  };
  const int64_t outputs = config["out_features"].count(limits::MaxLayerWidth);
  const std::string name = concat("dense.", head.projections.size());
  checkpoint.tensors[name] = take("linear.weight", {outputs, inputs});
  if (config["bias"].flag(true))
    checkpoint.tensors[name + ".bias"] = take("linear.bias", {outputs});
  return outputs;
}

void readLogitScore(Checkpoint &checkpoint, const fs::path &folder) {
  const JsonValue config = JsonValue::read(folder / "config.json");
  const int64_t last = checkpoint.config.vocabSize - 1;
  Head &head = checkpoint.config.head;
  head = {.kind = Head::Kind::YesOrNo, .answers = {config["true_token_id"].integer(0, last)}};
  if (const JsonValue no = config["false_token_id"])
    head.answers.push_back(no.integer(0, last));
}

struct Module {
  std::string kind;
  JsonValue path;

  fs::path folderIn(const fs::path &folder) const {
    if (path.string().find('/') != std::string::npos || path.string() == "..")
      path.refuse("must name a folder beside this file");
    return folder / path.string();
  }
};

std::vector<Module> listModules(const fs::path &file) {
  // The file is a list, and a document must be an object.
  const JsonValue list = JsonValue::parse(
      R"({"modules":)" + readTextFile(openModelFile(file)->path()) + "}", file.string())["modules"];
  std::vector<Module> modules;
  for (const JsonValue &module : list.elements()) {
    const std::string type = module["type"].string();
    modules.push_back(
        {type.starts_with("sentence_transformers.") ? type.substr(type.rfind('.') + 1) : type,
         module["path"]});
  }
  return modules;
}

/// Takes the modules from a Pooling on, and returns those that it cannot.
std::span<const Module> readPooled(Checkpoint &checkpoint, const fs::path &folder,
                                   std::span<const Module> left) {
  Task &task = checkpoint.task;
  const JsonValue config = JsonValue::read(left.front().folderIn(folder) / "config.json");
  task.purpose = Task::Purpose::Embed;
  task.pooling = poolingOf(config);
  task.poolsPrompt = config["include_prompt"].flag(true);
  int64_t width = checkpoint.config.dim;
  for (left = left.subspan(1); !left.empty() && left.front().kind == "Dense";
       left = left.subspan(1)) {
    if (checkpoint.config.head.projections.empty()) {
      makeEmbedder(checkpoint);
      poolForHead(checkpoint, task.pooling);
    }
    width = readDense(checkpoint, left.front().folderIn(folder), width);
  }
  checkpoint.config.head.labels = width;
  task.normalizes = !left.empty() && left.front().kind == "Normalize" &&
                    checkpoint.config.head.kind != Head::Kind::Projection;
  return left.subspan(task.normalizes ? 1 : 0);
}

void readModules(Checkpoint &checkpoint, const fs::path &folder) {
  const fs::path file = folder / "modules.json";
  const std::vector<Module> modules = listModules(file);
  std::vector<std::string> kinds;
  std::ranges::transform(modules, std::back_inserter(kinds), &Module::kind);
  const std::string order = listed(kinds);
  const Head &head = checkpoint.config.head;
  if (order == "Transformer, LogitScore" && head.kind == Head::Kind::Logits)
    readLogitScore(checkpoint, modules[1].folderIn(folder));
  else if (head.kind == Head::Kind::Classifier
               ? order != "Transformer"
               : !order.starts_with("Transformer, Pooling") ||
                     !readPooled(checkpoint, folder, std::span(modules).subspan(1)).empty())
    fail(file.string(), ": the modules are ", quote(order),
         ". Implemented are Transformer, Pooling, any number of Dense and perhaps Normalize; a "
         "classifier's Transformer alone; and a decoder's with LogitScore");
  if (head.kind == Head::Kind::YesOrNo || head.kind == Head::Kind::Projection) {
    Task &task = checkpoint.task;
    task.purpose = Task::Purpose::Classify;
    task.labels = numberedLabels(std::max<int64_t>(head.labels, 1));
    task.activation =
        task.labels.size() == 1 ? Task::Activation::Sigmoid : Task::Activation::Softmax;
  }
  readPrompts(checkpoint.task, folder);
  readTextSettings(checkpoint, folder);
}

} // namespace

void readSentenceTransformers(Checkpoint &checkpoint, const fs::path &folder) {
  Checkpoint read = checkpoint;
  try {
    readModules(read, folder);
    checkpoint = std::move(read);
  } catch (const Error &error) {
    if (!checkpoint.config.hasLogits())
      throw;
    checkpoint.task.pooling = INGOT_POOLING_NONE;
    checkpoint.notices.push_back(concat(error.what(), "; the model will give no embeddings"));
  }
}

} // namespace ingot
