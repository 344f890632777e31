// What the functions of the C API share: the model behind a handle, and the rules of ingot.h.
#pragma once

#include "runtime/api/HostedModel.h"
#include "runtime/engine/TextInput.h"
#include "runtime/grammar/Grammar.h"
#include "runtime/support/Bytes.h"
#include "runtime/support/Failures.h"
#include "runtime/text/Tokenizer.h"

#include <mutex>
#include <optional>

namespace ingot {
class RunnableModel;
} // namespace ingot

namespace ingot::reply {
class ChatTemplates;
} // namespace ingot::reply

namespace ingot::api {

/// Shared by the handle and by all that was made from it, so they may be released in any order.
struct Model {
  /// For an exported model, `makeBackend` keeps the file mapped, and the tokenizer is read there.
  HostedModel parts;
  /// Null unless it is an export that runs in this process alone.
  std::shared_ptr<const RunnableModel> exported;
  std::string variant;
  /// Of the export.
  uint64_t identity = 0;
  std::string notice;
  bool hasDraft = false;
  std::string givenTokenizerBlob;
  std::optional<Tokenizer> tokenizer;
  /// There if the tokenizer is.
  std::optional<GrammarCompiler> grammars;
  /// Comes before any reading of the mapped file.
  std::function<void()> checkFile = [] {};

  /// Fails if there is none.
  const Tokenizer &requireTokenizer() const;
  /// The first chat reads them. Fails if they cannot be used.
  std::shared_ptr<const reply::ChatTemplates> requireChatTemplates() const;
  /// Fails if the model has no tokenizer.
  const TextFramer &requireFramer() const;

private:
  mutable std::mutex readingTemplates;
  mutable std::shared_ptr<const reply::ChatTemplates> chatTemplates;
  mutable std::optional<TextFramer> framer;
};

/// The caller owns the result.
IngotGrammar *makeGrammar(const std::shared_ptr<const Model> &model, const Form &form);

/// Makes the exception in flight this thread's last error.
IngotStatus recordFailure() noexcept;

template <typename Body>
IngotStatus guarded(Body body) noexcept {
  try {
    body();
    return INGOT_OK;
  } catch (...) {
    return recordFailure();
  }
}

template <typename Value>
Value &required(Value *pointer, const char *name) {
  if (!pointer)
    failAs<InvalidArgument>("the argument `", name, "` is null");
  return *pointer;
}

/// An array may be null only if it is empty.
template <typename Value>
std::span<const Value> arrayOf(const Value *data, size_t count, const char *name) {
  return {count == 0 ? data : &required(data, name), count};
}

inline std::string_view textOf(const char *data, size_t size, const char *name) {
  return {arrayOf(data, size, name).data(), size};
}

/// `owner` says whose they are.
inline void checkFlags(uint32_t flags, uint32_t known, const char *owner) {
  if (const uint32_t unknown = flags & ~known)
    failAs<Unsupported>("this version of Ingot does not know the ", owner, " flags ", unknown);
}

template <typename Struct>
void checkSize(const Struct &given) {
  if (given.size <= sizeof given.size)
    failAs<InvalidArgument>("a struct's `size` is ", given.size, "; set it to sizeof the struct");
}

template <typename Struct>
Struct readOptions(const Struct *given) {
  if (!given)
    return {};
  checkSize(*given);
  const auto *bytes = reinterpret_cast<const char *>(given);
  for (size_t at = sizeof(Struct); at < given->size; ++at)
    if (bytes[at] != 0)
      failAs<Unsupported>("an option is set that Ingot ", ingot_version(), " does not have");
  return readSized<Struct>(given);
}

/// Fills as much of `target` as it has, with zero where this version has no field.
template <typename Struct, typename Make>
void writeResult(Struct *target, const char *name, Make make) {
  checkSize(required(target, name));
  Struct result = make();
  result.size = target->size;
  std::memset(target, 0, result.size);
  std::memcpy(target, &result, std::min<size_t>(result.size, sizeof result));
}

} // namespace ingot::api

struct IngotTokens : ingot::TextInput {};

struct IngotModel {
  std::shared_ptr<const ingot::api::Model> shared;
};

struct IngotGrammar {
  std::shared_ptr<const ingot::api::Model> model;
  std::shared_ptr<const ingot::Grammar> compiled;
};
