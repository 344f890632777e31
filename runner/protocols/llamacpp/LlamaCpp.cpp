#include "runner/protocols/llamacpp/LlamaCpp.h"

#include "runner/request/CacheScope.h"
#include "runner/request/Prompts.h"
#include "runner/request/Sampling.h"
#include "runtime/support/Text.h"

namespace ingot::serve {
namespace {

using namespace runner;

std::vector<std::string> readTexts(Fields &fields, const std::string &key) {
  std::vector<std::string> texts;
  if (const Json *given = fields.find(key)) {
    if (!std::ranges::all_of(listOf(*given), &Json::is_string))
      refuse(key, "must be a list of strings");
    for (const Json &text : listOf(*given))
      texts.push_back(text.get<std::string>());
  }
  return texts;
}

IngotRequestOptions readInfillSampling(const Incoming &in) {
  Fields &fields = in.fields;
  IngotRequestOptions options = readSampling(fields, in.served.model, INGOT_DEFAULTS_ANSWER);
  if (const Json *seed = fields.find("seed"); seed && *seed == -1)
    options.seed = std::hash<std::string>()(randomId(""));
  options.repeat_penalty =
      fields.number("repeat_penalty", 0.01, 100).value_or(options.repeat_penalty);
  // There 0 turns the penalty off, and -1 is all of the text.
  if (const auto window = fields.integer("repeat_last_n", -1, INT32_MAX); window == 0)
    options.repeat_penalty = 1;
  else if (window)
    options.repeat_window = std::max<int64_t>(*window, 0);
  if (fields.find("samplers")) {
    const std::vector<std::string> names = readTexts(fields, "samplers");
    const auto has = [&](const char *name) { return std::ranges::count(names, name) != 0; };
    options.top_k = has("top_k") ? options.top_k : 0;
    options.top_p = has("top_p") ? options.top_p : 1;
    options.min_p = has("min_p") ? options.min_p : 0;
  }
  if (!fields.flag("cache_prompt", true))
    options.flags |= INGOT_REQUEST_NO_REUSE;
  options.cache_scope = readCacheScope(fields, in.key);
  return options;
}

IngotString stringAt(Fields &fields, const std::string &key) {
  return fields.find(key) ? IngotString{fields.text(key).data(), fields.text(key).size()}
                          : IngotString{};
}

Completion readInfill(const Incoming &in) {
  Fields &fields = in.fields;
  Completion completion{.promptField = "input_prefix",
                        .sampling = readInfillSampling(in),
                        .stops = readStops(fields, "stop"),
                        .stream = fields.flag("stream")};
  InfillOptions options{
      .leastIndent = static_cast<size_t>(fields.integer("n_indent", 0, INT32_MAX).value_or(0)),
      .patience = std::chrono::milliseconds(
          std::max<int64_t>(fields.integer("t_max_predict_ms", -1, INT32_MAX).value_or(0), 0)),
      .fields = readTexts(fields, "response_fields")};
  completion.respond = [options = std::move(options)](auto &...arguments) {
    return makeInfillResponse(arguments..., options);
  };
  const uint32_t maxTokens =
      readTokenLimit(fields, "n_predict", 0)
          .value_or(readTokenLimit(fields, "max_tokens", 0).value_or(UINT32_MAX));

  std::vector<IngotFile> files;
  fields.forEach("input_extra", [&](Fields file) {
    file.require("text");
    files.push_back({stringAt(file, "filename"), stringAt(file, "text")});
  });
  // Editors send the current line, up to the cursor, as `prompt`.
  const std::string prefix = fields.text("input_prefix") + fields.textOrEmpty("prompt");
  const std::string &suffix = fields.text("input_suffix");
  // These concern llama.cpp's own slots and scheduling.
  fields.ignore({"id_slot", "n_cache_reuse", "t_max_prompt_ms"});
  fields.allowOnly("n_cmpl", "[1]");
  fields.refuseUnread();
  addGap(prefix, suffix, files, "input_suffix", in.served, completion);
  fitPrompts(maxTokens, in.served, completion);
  return completion;
}

/// The bytes of a part of a character come as a list of numbers.
std::string pieceOf(const IngotModel &model, int32_t id) {
  const std::string_view bytes = bytesOf(model, id);
  return concat(R"({"id":)", id, R"(,"piece":)",
                isUtf8(bytes) ? literal(bytes)
                              : "[" + listed(bytes, [](uint8_t byte) { return int{byte}; }) + "]",
                "}");
}

std::string tokenize(const Incoming &in) {
  const IngotModel &model = in.served.model;
  const IngotString text{in.fields.text("content").data(), in.fields.text("content").size()};
  const bool addsSpecial = in.fields.flag("add_special");
  const uint32_t flags = (addsSpecial ? INGOT_TOKENIZE_ADD_BOS : 0) |
                         (in.fields.flag("parse_special", true) ? INGOT_TOKENIZE_PARSE_SPECIAL : 0);
  const bool withPieces = in.fields.flag("with_pieces");
  in.fields.refuseUnread();
  const IngotTextOptions uncut{
      .size = sizeof uncut, .flags = INGOT_TEXT_NO_TRUNCATE, .max_tokens = UINT64_MAX};
  // A model that embeds or scores has tokens after a text too.
  const std::vector<int32_t> ids = blaming("content", [&] {
    return idsOf(
        addsSpecial && !in.served.info.generates
            ? create(ingot_tokens_destroy, ingot_tokenize_input, &model, &text, nullptr, &uncut)
            : create(ingot_tokens_destroy, ingot_tokenize, &model, text.data, text.size, flags));
  });
  return concat(
      R"({"tokens":[)",
      listed(ids, [&](int32_t id) { return withPieces ? pieceOf(model, id) : std::to_string(id); }),
      "]}");
}

std::string detokenize(const Incoming &in) {
  const auto ids = idsIn(in.fields.require("tokens"), in.served);
  if (!ids)
    refuse("tokens", "must be a list of token ids from 0 to ", in.served.info.vocab_size - 1);
  in.fields.refuseUnread();
  const auto reply = createReply(in.served.model, nullptr, {}, {}, INGOT_REPLY_SHOW_CONTROL_TOKENS);
  for (const int32_t id : *ids)
    check(ingot_reply_push(reply.get(), id));
  check(ingot_reply_finish(reply.get()));
  std::string text;
  forEachPart(*reply, [&](const IngotReplyPart &part) { text.append(part.text, part.text_size); });
  return concat(R"({"content":)", literal(text), "}");
}

std::string errorJson(const Refusal &refusal) {
  const char *clientFault = refusal.code == "context_length_exceeded" ? "exceed_context_size_error"
                                                                      : "invalid_request_error";
  return concat(R"({"error":{"code":)", refusal.status, R"(,"message":)", literal(refusal.what()),
                R"(,"type":)", literal(refusal.status >= 500 ? "server_error" : clientFault), "}}");
}

} // namespace

const Protocol &llamaCpp() {
  static const Protocol LlamaCpp{{{"/infill", Purpose::Generate, readInfill},
                                  {"/tokenize", Purpose::Generate, tokenize},
                                  {"/detokenize", Purpose::Generate, detokenize}},
                                 errorJson};
  return LlamaCpp;
}

} // namespace ingot::serve
