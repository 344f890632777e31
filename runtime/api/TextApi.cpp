#include "runtime/api/Boundary.h"
#include "runtime/text/SamplingDefaults.h"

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
    result = new IngotTokens{tokenizer.encode(textOf(text, text_size, "text"), options)};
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
