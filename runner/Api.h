// ingot.h with owning handles, and with failures as exceptions.
#pragma once

#include "runner/Frontend.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Terminal.h"

#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace ingot::runner {

template <typename... Parts>
void note(const Parts &...parts) {
  tell(concat(parts...));
}

/// Writes a line to stderr, unless that would wait: a log that nobody reads must not stop a server.
void noteUnlessFull(std::string_view line);

class OutOfMemory : public Error {
public:
  using Error::Error;
};

inline void check(IngotStatus status) {
  if (status == INGOT_OUT_OF_MEMORY)
    throw OutOfMemory(ingot_last_error());
  if (status == INGOT_BAD_MODEL)
    throw BadModel(ingot_last_error());
  if (status != INGOT_OK)
    fail(ingot_last_error());
}

template <typename Object>
using Handle = std::unique_ptr<Object, void (*)(Object *)>;

/// Calls a function of the API whose last argument receives a new object.
template <typename Object, typename Function, typename... Arguments>
Handle<Object> create(void (*destroy)(Object *), Function function, Arguments... arguments) {
  Object *object = nullptr;
  check(function(arguments..., &object));
  return {object, destroy};
}

/// For an option that is null if absent.
inline const char *orNull(const std::string &text) { return text.empty() ? nullptr : text.c_str(); }

IngotModelInfo infoOf(const IngotModel &model);
IngotReplyInfo infoOf(const IngotReply &reply);

/// The next reply of `chat` or, if that is null, the continuation of `prompt`.
Handle<IngotReply> createReply(const IngotModel &model, const IngotChat *chat,
                               std::span<const int32_t> prompt, std::span<const std::string> stops,
                               uint32_t flags);
/// Takes the parts that are ready.
void forEachPart(IngotReply &reply, const std::function<void(const IngotReplyPart &)> &visit);

std::vector<int32_t> idsOf(const Handle<IngotTokens> &tokens);
/// What the token stands for, which need not be whole characters.
std::string_view bytesOf(const IngotModel &model, int32_t token);

/// For IngotTextOptions. Unset leaves it to the checkpoint.
inline uint32_t truncationFlags(std::optional<bool> truncates) {
  if (!truncates)
    return 0;
  return *truncates ? INGOT_TEXT_TRUNCATE : INGOT_TEXT_NO_TRUNCATE;
}

/// The ids that generate feeds.
std::vector<int32_t> tokenizePrompt(const IngotModel &model, std::string_view text);

/// Writes to the standard output at once, and fails if that cannot be done. A terminal is shown
/// control characters by their codes, since it would obey them.
void print(std::string_view text);
/// Whether `print` spells out control characters. By default, if the standard output is a terminal.
bool &printsToTerminal();

/// An engine that serves one request at a time.
class Session {
public:
  Session(const IngotModel &model, const FrontendOptions &options, uint32_t batchRows = 0);

  IngotEngineInfo info() const;
  IngotEngine *handle() const { return engine.get(); }

  void submit(std::span<const int32_t> prompt, IngotRequestOptions options);
  void submit(const IngotTokens &prompt, IngotRequestOptions options);
  /// Steps until the request ends, passing on its events, and returns the last one; or until
  /// `isCancelled`, and returns one of the kind INGOT_EVENT_NONE. Fails if the request does.
  IngotEvent finish(const std::function<void(const IngotEvent &)> &onEvent = {},
                    const std::function<bool()> &isCancelled = {});

  // These two serve --prompt-cache, if it was given. A failure costs only a notice.
  void loadPromptCache();
  /// Comes after the prompt's request.
  void savePromptCache(std::span<const int32_t> prompt);

  /// Prints the table of --profile, if that was asked for.
  void reportProfile() const;

private:
  Handle<IngotEngine> engine;
  bool profiling;
  std::string promptCachePath;
  uint64_t request = 0;
  /// Of the latest request.
  size_t reusedTokens = 0;
};

} // namespace ingot::runner
