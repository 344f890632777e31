// Embeddings, classes and ranks.
#include "runtime/api/EngineHandle.h"

#include <map>

using namespace ingot;
using namespace ingot::api;

namespace {

std::string_view viewOf(const IngotString &text, const char *name) {
  return textOf(text.data, text.size, name);
}

TextOptions textOptionsOf(const IngotTextOptions &given) {
  constexpr uint32_t Truncation = INGOT_TEXT_TRUNCATE | INGOT_TEXT_NO_TRUNCATE;
  checkFlags(given.flags, Truncation | INGOT_TEXT_RAW_SCORES, "text");
  if ((given.flags & Truncation) == Truncation)
    failAs<InvalidArgument>("the text flags TRUNCATE and NO_TRUNCATE exclude each other");
  TextOptions options{.maxTokens =
                          static_cast<uint32_t>(std::min<uint64_t>(given.max_tokens, UINT32_MAX))};
  if (given.prompt_name)
    options.promptName = given.prompt_name;
  if ((given.flags & Truncation) != 0)
    options.truncates = (given.flags & INGOT_TEXT_TRUNCATE) != 0;
  return options;
}

/// Gives the texts of the input with this number.
using TextsOf = std::function<std::pair<std::string_view, std::optional<std::string_view>>(size_t)>;

/// All are read before any runs, so that a long job is not refused at its end.
std::vector<TextInput> frameAll(const Model &model, size_t count, const TextsOf &textsOf,
                                const TextOptions &options) {
  const TextFramer &framer = model.requireFramer();
  std::vector<TextInput> inputs;
  while (inputs.size() < count) {
    const auto [first, second] = textsOf(inputs.size());
    try {
      inputs.push_back(framer.frame(first, second, options));
    } catch (const TooLong &error) {
      failAs<TooLong>("text ", inputs.size() + 1, " of ", count, ": ", error.what());
    }
    if (inputs.back().ids.empty())
      failAs<InvalidArgument>("text ", inputs.size(), " of ", count, " has no token");
  }
  return inputs;
}

/// Feeds an idle engine a few steps' worth at a time, and leaves it idle.
class Job {
public:
  Job(Engine &engine, std::span<const TextInput> inputs, uint32_t flags, size_t width)
      : results(inputs.size() * width), engine(engine), inputs(inputs), flags(flags), width(width) {
  }
  Job(const Job &) = delete;
  Job &operator=(const Job &) = delete;
  ~Job() {
    for (const auto &[request, number] : unfinished)
      engine.cancel(request);
  }

  void step() {
    constexpr size_t MostUnfinished = 256;
    for (; submitted < inputs.size() && unfinished.size() < MostUnfinished; ++submitted)
      unfinished[refusingAs<InvalidArgument>([&] {
        return engine.submit(inputs[submitted], {.flags = flags, .group = 1});
      })] = submitted;
    engine.step();
    for (IngotEvent event; (event = engine.nextEvent()).kind != INGOT_EVENT_NONE;) {
      if (event.finish_reason == INGOT_FINISH_ERROR)
        fail(event.message);
      std::copy_n(event.scores ? event.scores : event.hidden, width,
                  &results[unfinished.extract(event.request).mapped() * width]);
    }
  }

  size_t done() const { return submitted - unfinished.size(); }

  std::vector<float> results;

private:
  Engine &engine;
  std::span<const TextInput> inputs;
  uint32_t flags;
  size_t width;
  size_t submitted = 0;
  std::map<uint64_t, size_t> unfinished;
};

void runAll(IngotEngine *handle, uint32_t flags, size_t count, const TextsOf &textsOf,
            const IngotTextOptions *options, float *results) {
  IngotEngine &owner = required(handle, "engine");
  const IngotTextOptions given = readOptions(options);
  const ModelShape &shape = owner.model->parts.shape;
  const size_t width = shape.outputs[requirePooledPort(shape, flags)].width;
  arrayOf(results, count, "results");
  if (owner.engine.info().unfinished_requests != 0)
    failAs<InvalidArgument>("the engine has unfinished requests, whose events would be lost");
  const std::vector<TextInput> inputs =
      frameAll(*owner.model, count, textsOf, textOptionsOf(given));
  if ((given.flags & INGOT_TEXT_RAW_SCORES) != 0)
    flags |= INGOT_REQUEST_RAW_SCORES;
  Job job(owner.engine, inputs, flags, width);
  while (job.done() < count) {
    job.step();
    if (given.progress && given.progress(given.progress_context, job.done()) != 0)
      fail("the caller ended the job after ", job.done(), " of ", count, " texts");
  }
  std::ranges::copy(job.results, results);
  if (given.cut_tokens)
    std::ranges::transform(inputs, given.cut_tokens, &TextInput::cut);
}

} // namespace

IngotStatus ingot_tokenize_input(const IngotModel *model, const IngotString *text,
                                 const IngotString *second, const IngotTextOptions *options,
                                 IngotTokens **tokens) {
  return guarded([&] {
    IngotTokens *&result = required(tokens, "tokens");
    result =
        new IngotTokens{required(model, "model")
                            .shared->requireFramer()
                            .frame(viewOf(required(text, "text"), "text"),
                                   second ? std::optional(viewOf(*second, "second")) : std::nullopt,
                                   textOptionsOf(readOptions(options)))};
  });
}

IngotStatus ingot_tokenize_for_embedding(const IngotModel *model, const char *text,
                                         size_t text_size, IngotTokens **tokens) {
  const IngotStatus status = guarded([&] {
    requirePooledPort(required(model, "model").shared->parts.shape, INGOT_REQUEST_EMBED);
  });
  const IngotString whole{text, text_size};
  return status != INGOT_OK ? status
                            : ingot_tokenize_input(model, &whole, nullptr, nullptr, tokens);
}

size_t ingot_tokens_cut(const IngotTokens *tokens) { return tokens ? tokens->cut : 0; }

const int32_t *ingot_tokens_types(const IngotTokens *tokens) {
  return tokens && !tokens->types.empty() ? tokens->types.data() : nullptr;
}

IngotStatus ingot_model_label(const IngotModel *model, uint32_t index, const char **label) {
  return guarded([&] {
    const std::vector<std::string> &labels =
        required(model, "model").shared->parts.shape.task.labels;
    if (index >= labels.size())
      failAs<InvalidArgument>("there is no label ", index, " among ", labels.size());
    required(label, "label") = labels[index].c_str();
  });
}

IngotStatus ingot_embed(IngotEngine *engine, const IngotString *texts, size_t count,
                        const IngotTextOptions *options, float *vectors) {
  return guarded([&] {
    const std::span all = arrayOf(texts, count, "texts");
    const auto textsOf = [&](size_t i) { return std::pair(viewOf(all[i], "texts"), std::nullopt); };
    runAll(engine, INGOT_REQUEST_EMBED, count, textsOf, options, vectors);
  });
}

IngotStatus ingot_classify(IngotEngine *engine, const IngotString *texts,
                           const IngotString *seconds, size_t count,
                           const IngotTextOptions *options, float *scores) {
  return guarded([&] {
    const std::span all = arrayOf(texts, count, "texts");
    const auto textsOf = [&](size_t i) {
      return std::pair(viewOf(all[i], "texts"),
                       seconds ? std::optional(viewOf(seconds[i], "seconds")) : std::nullopt);
    };
    runAll(engine, INGOT_REQUEST_CLASSIFY, count, textsOf, options, scores);
  });
}

IngotStatus ingot_rank(IngotEngine *engine, const IngotString *query, const IngotString *documents,
                       size_t count, const IngotTextOptions *options, float *scores) {
  return guarded([&] {
    const std::string_view first = viewOf(required(query, "query"), "query");
    const std::span all = arrayOf(documents, count, "documents");
    const auto textsOf = [&](size_t i) { return std::pair(first, viewOf(all[i], "documents")); };
    runAll(engine, INGOT_REQUEST_RANK, count, textsOf, options, scores);
  });
}
