#include "runtime/api/Boundary.h"
#include "runtime/text/Infill.h"
#include "runtime/text/SamplingDefaults.h"

#include <array>

using namespace ingot;
using namespace ingot::api;

struct IngotDecoder {
  std::shared_ptr<const Model> model;
  StreamDecoder stream;
  std::string text;
};

namespace {

template <typename Decode>
IngotStatus decodeInto(IngotDecoder *decoder, const char **text, size_t *textSize, Decode decode) {
  return guarded([&] {
    IngotDecoder &state = required(decoder, "decoder");
    const char *&data = required(text, "text");
    size_t &size = required(textSize, "text_size");
    state.model->checkFile();
    state.text = decode(state.stream);
    data = state.text.c_str();
    size = state.text.size();
  });
}

/// By INGOT_DEFAULTS_*. Each program takes those of the one whose flags or API it has.
constexpr auto Defaults = std::to_array<IngotRequestOptions>({
    {.max_new_tokens = 256, .temperature = 1, .top_p = 0.9F, .repeat_window = 64},
    {.max_new_tokens = 200, .temperature = 0.8F, .top_k = 200, .top_p = 1, .repeat_window = 64},
    {.max_new_tokens = 2048, .temperature = 0.6F, .top_p = 0.9F, .repeat_window = 64},
    {.temperature = 1, .top_p = 1},
});

SamplingDefaults samplingOf(const Model &model) {
  try {
    return SamplingDefaults(model.parts.sampling);
  } catch (const Error &error) {
    failAs<BadModel>(model.parts.name, " has damaged sampling defaults: ", error.what());
  }
}

} // namespace

const int32_t *ingot_tokens_data(const IngotTokens *tokens) {
  return tokens ? tokens->ids.data() : nullptr;
}

size_t ingot_tokens_count(const IngotTokens *tokens) { return tokens ? tokens->ids.size() : 0; }

void ingot_tokens_destroy(IngotTokens *tokens) { delete tokens; }

IngotStatus ingot_tokenize(const IngotModel *model, const char *text, size_t text_size,
                           uint32_t flags, IngotTokens **tokens) {
  return guarded([&] {
    const Tokenizer &tokenizer = required(model, "model").shared->requireTokenizer();
    IngotTokens *&result = required(tokens, "tokens");
    checkFlags(flags, INGOT_TOKENIZE_ADD_BOS | INGOT_TOKENIZE_PARSE_SPECIAL, "tokenizer");
    const EncodeOptions options{.addBos = (flags & INGOT_TOKENIZE_ADD_BOS) != 0,
                                .parseSpecial = (flags & INGOT_TOKENIZE_PARSE_SPECIAL) != 0};
    result = new IngotTokens{{tokenizer.encode(textOf(text, text_size, "text"), options)}};
  });
}

IngotStatus ingot_tokenize_infill(const IngotModel *model, const IngotString *prefix,
                                  const IngotString *suffix, const IngotFile *files,
                                  size_t file_count, IngotTokens **tokens) {
  return guarded([&] {
    const Tokenizer &tokenizer = required(model, "model").shared->requireTokenizer();
    IngotTokens *&result = required(tokens, "tokens");
    const auto view = [](const IngotString *text, const char *name) {
      const IngotString &given = required(text, name);
      return textOf(given.data, given.size, name);
    };
    std::vector<ContextFile> context;
    for (const IngotFile &file : arrayOf(files, file_count, "files"))
      context.push_back({view(&file.name, "files"), view(&file.text, "files")});
    result = new IngotTokens{
        {encodeInfill(tokenizer, view(prefix, "prefix"), view(suffix, "suffix"), context)}};
  });
}

IngotStatus ingot_token_bytes(const IngotModel *model, int32_t token, const char **bytes,
                              size_t *bytes_size) {
  return guarded([&] {
    const std::string_view piece = required(model, "model").shared->requireTokenizer().piece(token);
    const char *&data = required(bytes, "bytes");
    required(bytes_size, "bytes_size") = piece.size();
    data = piece.empty() ? "" : piece.data();
  });
}

IngotStatus ingot_decoder_create(const IngotModel *model, IngotDecoder **decoder) {
  return guarded([&] {
    const auto &shared = required(model, "model").shared;
    IngotDecoder *&result = required(decoder, "decoder");
    result = new IngotDecoder{shared, StreamDecoder(shared->requireTokenizer())};
  });
}

void ingot_decoder_destroy(IngotDecoder *decoder) { delete decoder; }

IngotStatus ingot_decoder_push(IngotDecoder *decoder, int32_t token, const char **text,
                               size_t *text_size) {
  return decodeInto(decoder, text, text_size,
                    [&](StreamDecoder &stream) { return stream.push(token); });
}

IngotStatus ingot_decoder_finish(IngotDecoder *decoder, const char **text, size_t *text_size) {
  return decodeInto(decoder, text, text_size,
                    [](StreamDecoder &stream) { return stream.finish(); });
}

IngotStatus ingot_default_sampling(uint32_t defaults, IngotRequestOptions *options) {
  return guarded([&] {
    if (defaults >= Defaults.size())
      failAs<Unsupported>("this version of Ingot does not know the defaults ", defaults);
    const IngotRequestOptions &row = Defaults[defaults];
    IngotRequestOptions result = readOptions(&required(options, "options"));
    result.max_new_tokens = row.max_new_tokens;
    result.temperature = row.temperature;
    result.top_k = row.top_k;
    result.top_p = row.top_p;
    result.min_p = row.min_p;
    result.repeat_penalty = 1;
    result.repeat_window = row.repeat_window;
    writeResult(options, "options", [&] { return result; });
  });
}

IngotStatus ingot_model_sampling(const IngotModel *model, IngotRequestOptions *options) {
  return guarded([&] {
    const SamplingDefaults defaults = samplingOf(*required(model, "model").shared);
    IngotRequestOptions result = readOptions(&required(options, "options"));
    const auto take = [&]<typename Number>(const char *name, Number &field) {
      field = static_cast<Number>(defaults.find(name).value_or(field));
    };
    take("temperature", result.temperature);
    take("top_k", result.top_k);
    take("top_p", result.top_p);
    take("min_p", result.min_p);
    take("repeat_penalty", result.repeat_penalty);
    take("repeat_window", result.repeat_window);
    writeResult(options, "options", [&] { return result; });
  });
}
