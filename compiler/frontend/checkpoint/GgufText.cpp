#include "compiler/frontend/checkpoint/GgufText.h"

#include "compiler/frontend/files/GgufFile.h"
#include "runtime/support/Text.h"
#include "runtime/text/SamplingDefaults.h"
#include "runtime/text/StopTokens.h"
#include "runtime/text/TokenizerCompiler.h"
#include <algorithm>

namespace ingot {
namespace {

int32_t tokenId(const GgufFile &file, std::string_view role) {
  return static_cast<int32_t>(
      file.integer(concat("tokenizer.ggml.", role, "_token_id")).value_or(-1));
}

void readTokenizer(Checkpoint &checkpoint, const GgufFile &file) {
  GgufTokenizer tokenizer{.model = file.string("tokenizer.ggml.model").value_or("none"),
                          .preTokenizer = file.string("tokenizer.ggml.pre").value_or(""),
                          .tokens = file.strings("tokenizer.ggml.tokens"),
                          .merges = file.strings("tokenizer.ggml.merges"),
                          .bosId = tokenId(file, "bos"),
                          .eosId = tokenId(file, "eos"),
                          .unknownId = tokenId(file, "unknown"),
                          .addBos = file.flag("tokenizer.ggml.add_bos_token"),
                          .addSpacePrefix = file.flag("tokenizer.ggml.add_space_prefix"),
                          .nfc = file.flag("tokenizer.ggml.normalizer.nfc"),
                          .lowersCase = file.flag("tokenizer.ggml.normalizer.lowercase"),
                          .stripsAccents = file.flag("tokenizer.ggml.normalizer.strip_accents"),
                          .squeezesSpaces = file.flag("tokenizer.ggml.remove_extra_whitespaces"),
                          .architecture = file.string("general.architecture").value_or(""),
                          .modelName = file.string("general.name").value_or("")};
  if (tokenizer.model == "none" || tokenizer.model == "no_vocab")
    return;
  for (const double score : file.numbers("tokenizer.ggml.scores"))
    tokenizer.scores.push_back(static_cast<float>(score));
  for (const double type : file.numbers("tokenizer.ggml.token_type"))
    tokenizer.types.push_back(type >= 0 && type <= INT32_MAX ? static_cast<int32_t>(type) : -1);
  for (const double byte : file.numbers("tokenizer.ggml.precompiled_charsmap"))
    tokenizer.characterMap +=
        static_cast<char>(static_cast<int32_t>(std::clamp(byte, -128.0, 255.0)));
  checkpoint.tokenizer = compileTokenizer(tokenizer, file.origin());
  if (const std::string_view inferred = inferPreTokenizer(tokenizer); !inferred.empty())
    checkpoint.notices.push_back(concat(file.origin(), " names no pre-tokenizer; assuming ",
                                        quote(inferred),
                                        ", by its tokens (--tokenizer-path selects another)"));
  if (lacksMergeOrder(tokenizer))
    checkpoint.notices.push_back(concat(file.origin(),
                                        " gives all tokens the same score; merging them in the "
                                        "order of their ids (--tokenizer-path selects another)"));
}

/// llama.cpp also stops where a model of code would go on to another file.
void readStopIds(Checkpoint &checkpoint, const GgufFile &file) {
  if (!checkpoint.tokenizer.empty())
    checkpoint.stopIds = findFileBreakIds(Tokenizer(checkpoint.tokenizer));
  for (const char *role : {"eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"})
    checkpoint.stopIds.push_back(tokenId(file, role));
}

void readEndToken(Checkpoint &checkpoint, const GgufFile &file) {
  if (!file.flag("tokenizer.ggml.add_eos_token").value_or(false))
    return;
  const int32_t id = tokenId(file, "eos");
  if (id < 0 || id >= checkpoint.config.vocabSize)
    file.refuse("tokenizer.ggml.add_eos_token", "is set, but 'eos_token_id' names no token");
  checkpoint.task.frames = Frames::closingWith({id});
}

/// The file has only the ids. BERT joins two texts with one separator, and gives the second the
/// type 1; the encoders whose texts start with "<s>" join them with two.
void readEncoderFrames(Checkpoint &checkpoint, const GgufFile &file) {
  const auto firstOf = [&](std::initializer_list<const char *> roles) {
    for (const char *role : roles)
      if (const int32_t id = tokenId(file, role); id >= 0 && id < checkpoint.config.vocabSize)
        return id;
    fail(file.origin(), ": the file names no ", *roles.begin(), " token, which an encoder needs");
  };
  const int32_t opening = firstOf({"cls", "bos"});
  const int32_t separator = firstOf({"seperator", "eos"}); // As GGUF spells it.
  const std::vector<std::string> tokens = file.strings("tokenizer.ggml.tokens");
  const bool isRobertas = opening < std::ssize(tokens) && tokens[opening].ends_with("<s>");
  checkpoint.task.frames =
      isRobertas ? Frames::ofRoberta(opening, separator) : Frames::ofBert(opening, separator);
}

void readChatTemplate(Checkpoint &checkpoint, const GgufFile &file) {
  const std::string source = file.string("tokenizer.chat_template").value_or("");
  checkpoint.toolTemplate = file.string("tokenizer.chat_template.tool_use").value_or("");
  // Some files hold only the name of one of llama.cpp's own formats.
  if (source.find('{') != std::string::npos)
    checkpoint.chatTemplate = source;
  else if (!source.empty())
    checkpoint.notices.push_back(concat(file.origin(), ": ignoring the chat template ",
                                        quote(source), ", which is not Jinja"));
}

void readSampling(Checkpoint &checkpoint, const GgufFile &file) {
  SamplingDefaults defaults;
  const auto ignore = [&](const std::string &key, std::string_view reason) {
    checkpoint.notices.push_back(concat(file.origin(), ": ignoring ", quote(key), ", ", reason));
  };
  for (const auto &[suffix, name] : {std::pair{"temp", "temperature"},
                                     {"top_k", "top_k"},
                                     {"top_p", "top_p"},
                                     {"min_p", "min_p"},
                                     {"penalty_repeat", "repeat_penalty"}}) {
    const std::string key = concat("general.sampling.", suffix);
    for (const double value : file.numbers(key))
      if (!defaults.set(name, key.ends_with("top_k") ? std::max(value, 0.0) : value))
        ignore(key, "which is not a number in its range");
  }
  // llama.cpp's window is -1 for all tokens, and 0 for none.
  if (const auto window = file.integer("general.sampling.penalty_last_n"); window == 0)
    defaults.set("repeat_penalty", 1);
  else if (window)
    defaults.set("repeat_window", std::max(static_cast<double>(*window), 0.0));
  checkpoint.sampling = defaults.serialize();

  for (const char *prefix : {"general.sampling.", "tokenizer.ggml.suppress_tokens"})
    for (const std::string &key : file.unreadKeys(prefix))
      ignore(key, "which is not implemented");
}

} // namespace

void readGgufText(Checkpoint &checkpoint, const GgufFile &file, bool wantsTokenizer) {
  if (wantsTokenizer)
    readTokenizer(checkpoint, file);
  readChatTemplate(checkpoint, file);
  readStopIds(checkpoint, file);
  if (checkpoint.config.isEncoder && file.string("tokenizer.ggml.model") != "llama")
    readEncoderFrames(checkpoint, file);
  else
    readEndToken(checkpoint, file);
  readSampling(checkpoint, file);
}

} // namespace ingot
