#include "runtime/api/Boundary.h"
#include "runtime/device/Ranks.h"
#include "runtime/device/RunnableModel.h"
#include "runtime/engine/Pooler.h"
#include "runtime/reply/ChatTemplates.h"
#include "runtime/support/MemoryLimits.h"
#include "runtime/support/Terminal.h"
#include "runtime/text/ChatFormats.h"
#include "runtime/text/TokenizerCompiler.h"

using namespace ingot;
using namespace ingot::api;

namespace {

thread_local std::string lastError;

IngotStatus record(IngotStatus status, const char *message) noexcept {
  try {
    lastError = printable(message);
    if (status == INGOT_OUT_OF_MEMORY)
      lastError += memoryLimitNote();
  } catch (const std::bad_alloc &) {
    lastError = "out of memory"; // Short enough to need none.
  }
  return status;
}

Tokenizer readOwnTokenizer(const Model &model, std::string_view blob) {
  try {
    return Tokenizer(blob);
  } catch (const Error &error) {
    fail(model.parts.name, ": ", error.what());
  }
}

void replaceTokenizer(Model &model, const char *path) {
  model.givenTokenizerBlob = compileTokenizerFile(path);
  const Tokenizer given(model.givenTokenizerBlob);
  given.checkBelongsTo(model.parts.shape.vocabSize, model.tokenizer ? &*model.tokenizer : nullptr,
                       path);
  if (!model.tokenizer)
    for (const int32_t id : given.stopIds())
      model.parts.stopIds.push_back(id);
  model.tokenizer = given;
}

IngotModel *finish(std::shared_ptr<Model> model, std::string_view tokenizerBlob,
                   const IngotModelOptions &options) {
  if (!tokenizerBlob.empty())
    model->tokenizer = readOwnTokenizer(*model, tokenizerBlob);
  if (options.tokenizer_path)
    replaceTokenizer(*model, options.tokenizer_path);
  if (model->tokenizer)
    model->grammars.emplace(*model->tokenizer, model->parts.shape.vocabSize, model->parts.stopIds);
  if (options.chat_template) {
    model->parts.chatTemplate = options.chat_template;
    model->parts.toolTemplate.clear();
  }
  // They were found for the model's own template and tokenizer.
  if (options.chat_template || options.tokenizer_path)
    model->parts.chatConventions.clear();
  return new IngotModel{std::move(model)};
}

const char *assumedChatFormat(const Model &model) {
  const bool needsOne =
      model.tokenizer && model.parts.shape.hasLogits() && model.parts.chatTemplate.empty();
  return needsOne ? findChatFormat(model.requireTokenizer()).name : nullptr;
}

const char *variantOf(const IngotModelOptions &options) {
  return options.variant ? options.variant : "";
}

IngotModel *wrap(const RunnableModel &loaded, decltype(HostedModel::makeBackend) makeBackend,
                 const IngotModelOptions &options,
                 std::shared_ptr<const RunnableModel> alone = nullptr) {
  const auto model = std::make_shared<Model>();
  model->exported = std::move(alone);
  model->parts = {.name = loaded.file().name(),
                  .shape = shapeOf(loaded.main().entry, loaded.file().task()),
                  .makeBackend = std::move(makeBackend),
                  .chatTemplate = std::string(loaded.file().chatTemplate()),
                  .stopIds = loaded.file().stopIds(),
                  .sampling = std::string(loaded.file().sampling()),
                  .toolTemplate = std::string(loaded.file().toolTemplate()),
                  .chatConventions = std::string(loaded.file().chatConventions())};
  model->variant = loaded.variant().name;
  model->identity = loaded.manifest().identity;
  model->notice = loaded.notice();
  model->hasDraft =
      loaded.findEntry(names::Draft) != nullptr || loaded.findEntry(names::Guess) != nullptr;
  model->checkFile = [&loaded] { loaded.checkFile(); };
  return finish(model, loaded.file().tokenizer(), options);
}

IngotModel *openExported(const char *path, const IngotModelOptions &options) {
  const auto loaded = std::make_shared<const RunnableModel>(
      path, variantOf(options), 1, Digests::Check, options.host_experts != 0);
  return wrap(
      *loaded, [loaded](unsigned threads) { return makeBackend(loaded, threads); }, options,
      loaded);
}

IngotModel *openSplit(const IngotGroup &group, const char *path, const IngotModelOptions &options) {
  if (group.ranks == 1)
    return openExported(path, options);
  const auto leader = std::make_shared<Leader>(group);
  return wrap(
      leader->open(path, variantOf(options)),
      [leader](unsigned threads) { return leader->makeBackend(threads); }, options);
}

} // namespace

const Tokenizer &Model::requireTokenizer() const {
  if (!tokenizer)
    failAs<Unsupported>(parts.name,
                        " has no tokenizer; name a tokenizer file (for ingot-run, with -z)");
  checkFile();
  return *tokenizer;
}

const TextFramer &Model::requireFramer() const {
  const Tokenizer &vocabulary = requireTokenizer();
  const std::scoped_lock lock(readingTemplates);
  if (!framer)
    framer.emplace(parts.shape, vocabulary, parts.chatTemplate);
  return *framer;
}

std::shared_ptr<const reply::ChatTemplates> Model::requireChatTemplates() const {
  const Tokenizer &vocabulary = requireTokenizer();
  const std::scoped_lock lock(readingTemplates);
  if (!chatTemplates)
    chatTemplates = std::make_shared<reply::ChatTemplates>(
        reply::ChatSources{parts.chatTemplate, parts.toolTemplate, parts.chatConventions},
        vocabulary);
  return chatTemplates;
}

IngotStatus api::recordFailure() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc &) {
    return record(INGOT_OUT_OF_MEMORY, "out of memory");
  } catch (const InvalidArgument &error) {
    return record(INGOT_INVALID_ARGUMENT, error.what());
  } catch (const Unsupported &error) {
    return record(INGOT_UNSUPPORTED, error.what());
  } catch (const TooLong &error) {
    return record(INGOT_TOO_LONG, error.what());
  } catch (const BadModel &error) {
    return record(INGOT_BAD_MODEL, error.what());
  } catch (const std::exception &error) {
    return record(INGOT_FAILED, error.what());
  } catch (...) {
    return record(INGOT_FAILED, "unknown failure");
  }
}

IngotModel *ingot::openHostedModel(HostedModel hosted, const IngotModelOptions *options) {
  const auto model = std::make_shared<Model>();
  model->parts = std::move(hosted);
  return finish(model, model->parts.tokenizer, readOptions(options));
}

const char *ingot_last_error() { return lastError.c_str(); }

const char *ingot_version() { return INGOT_VERSION; }

IngotStatus ingot_model_open(const char *path, const IngotModelOptions *options,
                             IngotModel **model) {
  return guarded([&] {
    IngotModel *&result = required(model, "model");
    result = refusingAs<BadModel>(
        [&] { return openExported(&required(path, "path"), readOptions(options)); });
  });
}

IngotStatus ingot_group_open(const IngotGroup *group, const char *path,
                             const IngotModelOptions *options, IngotModel **model) {
  return guarded([&] {
    IngotModel *&result = required(model, "model");
    result = openSplit(readOptions(&required(group, "group")), &required(path, "path"),
                       readOptions(options));
  });
}

IngotStatus ingot_group_follow(const IngotGroup *group, const char *path,
                               const IngotModelOptions *options, uint32_t threads) {
  return guarded([&] {
    follow(readOptions(&required(group, "group")), &required(path, "path"),
           variantOf(readOptions(options)), threads);
  });
}

void ingot_model_close(IngotModel *model) { delete model; }

IngotStatus ingot_model_info(const IngotModel *model, IngotModelInfo *info) {
  return guarded([&] {
    const Model &shared = *required(model, "model").shared;
    const ModelShape &shape = shared.parts.shape;
    writeResult(info, "info", [&] {
      return IngotModelInfo{.vocab_size = shape.vocabSize,
                            .context_length = shape.contextLength,
                            .max_batch_rows = shape.maxRows,
                            .kv_block_positions = shape.kvBlockPositions,
                            .has_tokenizer = shared.tokenizer.has_value(),
                            .kv_block_bytes = shape.kvBlockBytes,
                            .variant = shared.variant.c_str(),
                            .assumed_chat_format = assumedChatFormat(shared),
                            .hidden_size = embeddingSizeOf(shape),
                            .has_draft = shared.hasDraft,
                            .state_bytes = shape.stateBytes,
                            .is_for_chat =
                                !shared.parts.chatTemplate.empty() ||
                                (shared.tokenizer && endsTextAsChat(shared.requireTokenizer())),
                            .notice = shared.notice.empty() ? nullptr : shared.notice.c_str(),
                            .label_count = shape.widthOf(names::Scores),
                            .generates = shape.hasLogits(),
                            .takes_whole_texts = shape.takesWholeTexts,
                            .is_for_embeddings = shape.task.purpose == Task::Purpose::Embed,
                            .identity = shared.identity,
                            .takes_images = shape.task.images.has_value()};
    });
  });
}
