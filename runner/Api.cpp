#include "runner/Api.h"

#include "runtime/support/FileGuard.h"
#include "runtime/support/MappedFile.h"
#include "runtime/support/Spelling.h"
#include "runtime/support/Terminal.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <poll.h>
#include <unistd.h>
#include <utility>

namespace ingot::runner {
namespace {

Handle<IngotEngine> createEngine(const IngotModel &model, IngotEngineOptions options) {
  options.size = sizeof options;
  return create(ingot_engine_destroy, ingot_engine_create, &model, &options);
}

void reportPhase(std::string_view phase, std::vector<IngotProfileRow> rows) {
  std::erase_if(rows, [&](const IngotProfileRow &row) { return row.phase != phase; });
  IngotProfileRow total{.stage = "total"};
  for (const IngotProfileRow &row : rows) {
    total.calls += row.calls;
    total.seconds += row.seconds;
    total.bytes += row.bytes;
    total.macs += row.macs;
  }
  if (total.calls == 0)
    return;
  rows.push_back(total);
  std::fprintf(stderr, "\n%-24s %8s %10s %6s %10s %8s %8s\n", std::string(phase).c_str(), "calls",
               "ms", "share", "us/call", "GB/s", "GMAC/s");
  for (const IngotProfileRow &row : rows)
    if (row.calls != 0)
      std::fprintf(stderr, "  %-22s %8.0f %10.2f %5.1f%% %10.2f %8.1f %8.1f\n",
                   printable(row.stage).c_str(), static_cast<double>(row.calls), row.seconds * 1e3,
                   100 * row.seconds / total.seconds,
                   row.seconds * 1e6 / static_cast<double>(row.calls),
                   row.bytes / row.seconds / 1e9, row.macs / row.seconds / 1e9);
}

} // namespace

void noteUnlessFull(std::string_view line) {
  static std::mutex turns;
  const std::scoped_lock turn(turns);
  if (pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
      poll(&room, 1, 0) == 1 && room.revents == POLLOUT)
    tell(line);
}

IngotRequestOptions defaultSampling(uint32_t defaults) {
  IngotRequestOptions sampling{.size = sizeof sampling};
  check(ingot_default_sampling(defaults, &sampling));
  return sampling;
}

ModelHandle openModel(const std::string &path, const FrontendOptions &options) {
  watchInput(path);
  const std::string chatTemplate = readChatTemplate(options);
  const IngotModelOptions given = modelOptionsOf(options, chatTemplate);
  try {
    ModelHandle model = create(ingot_model_close, ingot_model_open, path.c_str(), &given);
    showNotice(*model);
    return model;
  } catch (const Error &error) {
    fail(error.what(), pathSuggestion(path));
  }
}

void showNotice(const IngotModel &model) {
  if (const char *notice = infoOf(model).notice)
    tell(concat("note: ", notice));
}

IngotModelOptions modelOptionsOf(const FrontendOptions &options, const std::string &chatTemplate) {
  noteInput(options.tokenizerPath);
  return {.size = sizeof(IngotModelOptions),
          .variant = orNull(options.variant),
          .tokenizer_path = orNull(options.tokenizerPath),
          .chat_template = orNull(chatTemplate),
          .host_experts = options.hostExperts};
}

uint64_t kvBytesOf(const FrontendOptions &options, const IngotModelInfo &model) {
  // To the library, a 0 would ask for the default.
  if (options.kvMemory == 0)
    fail("--kv-memory is 0, but one block needs ", model.kv_block_positions, " positions x ",
         model.kv_block_bytes / model.kv_block_positions, " bytes = ", model.kv_block_bytes,
         " bytes");
  return options.kvMemory.value_or(0);
}

std::string readChatTemplate(const FrontendOptions &options) {
  if (options.chatTemplatePath.empty())
    return "";
  std::string source = readTextFile(options.chatTemplatePath);
  if (source.empty() || source.find('\0') != std::string::npos)
    fail(options.chatTemplatePath, " is not a chat template: it is empty or not UTF-8 text");
  return source;
}

IngotModelInfo infoOf(const IngotModel &model) {
  IngotModelInfo info{.size = sizeof info};
  check(ingot_model_info(&model, &info));
  return info;
}

IngotReplyInfo infoOf(const IngotReply &reply) {
  IngotReplyInfo info{.size = sizeof info};
  check(ingot_reply_info(&reply, &info));
  return info;
}

Handle<IngotReply> createReply(const IngotModel &model, const IngotChat *chat,
                               std::span<const int32_t> prompt, std::span<const std::string> stops,
                               uint32_t flags) {
  std::vector<IngotString> strings;
  for (const std::string &stop : stops)
    strings.push_back({stop.data(), stop.size()});
  const IngotReplyOptions options{.size = sizeof options,
                                  .flags = flags,
                                  .chat = chat,
                                  .prompt = prompt.data(),
                                  .prompt_count = chat ? 0 : prompt.size(),
                                  .stops = strings.data(),
                                  .stop_count = strings.size()};
  return create(ingot_reply_destroy, ingot_reply_create, &model, &options);
}

void forEachPart(IngotReply &reply, const std::function<void(const IngotReplyPart &)> &visit) {
  while (true) {
    IngotReplyPart part{.size = sizeof part};
    check(ingot_reply_next_part(&reply, &part));
    if (part.kind == INGOT_PART_NONE)
      return;
    visit(part);
  }
}

std::vector<int32_t> idsOf(const Handle<IngotTokens> &tokens) {
  const int32_t *ids = ingot_tokens_data(tokens.get());
  return {ids, ids + ingot_tokens_count(tokens.get())};
}

std::string_view bytesOf(const IngotModel &model, int32_t token) {
  const char *bytes = nullptr;
  size_t size = 0;
  check(ingot_token_bytes(&model, token, &bytes, &size));
  return {bytes, size};
}

std::vector<int32_t> tokenizePrompt(const IngotModel &model, std::string_view text) {
  return idsOf(create(ingot_tokens_destroy, ingot_tokenize, &model, text.data(), text.size(),
                      INGOT_TOKENIZE_ADD_BOS | INGOT_TOKENIZE_PARSE_SPECIAL));
}

bool &printsToTerminal() {
  static bool isTerminal = isatty(STDOUT_FILENO) != 0;
  return isTerminal;
}

void print(std::string_view text) {
  std::string shown;
  if (printsToTerminal()) {
    // Lines that end as on Windows need no spelling out.
    shown = text;
    std::erase(shown, '\r');
    text = shown = printable(shown);
  }
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("cannot write to the standard output: ", std::strerror(errno));
}

Session::Session(const IngotModel &model, const FrontendOptions &options, uint32_t batchRows)
    : engine(createEngine(model, {.threads = options.threads,
                                  .kv_cache_bytes = kvBytesOf(options, infoOf(model)),
                                  .batch_rows = batchRows,
                                  .profile = options.profile})),
      profiling(options.profile), promptCachePath(options.promptCachePath) {
  const uint32_t context = infoOf(model).context_length;
  if (!options.kvMemory && info().max_positions < context)
    tell(concat("note: the free memory has room for ", info().max_positions, " of the model's ",
                context, " positions; --kv-memory sets the size of the cache"));
}

IngotEngineInfo Session::info() const {
  IngotEngineInfo info{.size = sizeof info};
  check(ingot_engine_info(engine.get(), &info));
  return info;
}

void Session::submit(std::span<const int32_t> prompt, IngotRequestOptions options) {
  options.size = sizeof options;
  check(ingot_engine_submit(engine.get(), prompt.data(), prompt.size(), &options, &request));
}

void Session::submit(const IngotTokens &prompt, IngotRequestOptions options) {
  options.size = sizeof options;
  check(ingot_engine_submit_input(engine.get(), &prompt, &options, &request));
}

IngotEvent Session::finish(const std::function<void(const IngotEvent &)> &onEvent,
                           const std::function<bool()> &isCancelled) {
  while (true) {
    IngotEvent event{.size = sizeof event};
    check(ingot_engine_next_event(engine.get(), &event));
    if (event.kind != INGOT_EVENT_NONE)
      reusedTokens = event.reused_tokens;
    if (event.kind == INGOT_EVENT_FINISHED) {
      if (event.finish_reason == INGOT_FINISH_ERROR)
        fail("stopped at position ", event.position, ": ", event.message);
      return event;
    }
    if (event.kind != INGOT_EVENT_NONE) {
      if (onEvent)
        onEvent(event);
    } else if (isCancelled && isCancelled()) {
      check(ingot_engine_cancel(engine.get(), request));
      return event;
    } else {
      check(ingot_engine_step(engine.get()));
    }
  }
}

void Session::loadPromptCache() {
  std::error_code ignored;
  if (promptCachePath.empty() || !std::filesystem::exists(promptCachePath, ignored))
    return;
  if (size_t tokens = 0;
      ingot_engine_load_prompt(engine.get(), promptCachePath.c_str(), &tokens) != INGOT_OK)
    tell(concat("note: ", ingot_last_error(), "; computing the whole prompt"));
}

void Session::savePromptCache(std::span<const int32_t> prompt) {
  const std::string path = std::exchange(promptCachePath, "");
  if (path.empty())
    return;
  tell(concat("prompt cache: reused ", reusedTokens, " of ", prompt.size(), " tokens"));
  // The last token is always computed again, for its logits.
  if (reusedTokens + 1 < prompt.size() &&
      ingot_engine_save_prompt(engine.get(), prompt.data(), prompt.size(), path.c_str()) !=
          INGOT_OK)
    tell(concat("note: the prompt was not saved: ", ingot_last_error()));
}

void Session::reportProfile() const {
  if (!profiling)
    return;
  std::vector<IngotProfileRow> rows;
  while (true) {
    IngotProfileRow row{.size = sizeof row};
    check(ingot_engine_profile(engine.get(), rows.size(), &row));
    if (!row.phase)
      break;
    rows.push_back(row);
  }
  reportPhase("prefill", rows);
  reportPhase("decode", rows);
}

} // namespace ingot::runner
