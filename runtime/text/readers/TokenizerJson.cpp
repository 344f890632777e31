// Hugging Face's tokenizer.json.
#include "runtime/support/Error.h"
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/readers/JsonFields.h"
#include "runtime/text/readers/Readers.h"

namespace ingot {
namespace {

using blob::TokenKind;
using namespace tokenizer_json;

[[noreturn]] void refuse(const char *role, const Json &step) {
  fail("the ", role, " '", text(step, "type"),
       "' is not supported here: ", step.dump(-1, ' ', true).substr(0, 200));
}

/// The steps of a stage of the pipeline, with sequences flattened.
std::vector<const Json *> steps(const Json &stage, const char *childrenKey) {
  if (stage.is_null())
    return {};
  if (text(stage, "type") != "Sequence")
    return {&stage};
  std::vector<const Json *> all;
  for (const Json &child : list(stage, childrenKey))
    for (const Json *step : steps(child, childrenKey))
      all.push_back(step);
  return all;
}

bool isReplace(const Json &step, std::string_view from, std::string_view to) {
  return text(step, "type") == "Replace" && text(member(step, "pattern"), "String") == from &&
         text(step, "content") == to;
}

/// Metaspace's "prepend_scheme", which older files spell as "add_prefix_space".
std::string_view prependScheme(const Json &step) {
  const std::string_view scheme = text(step, "prepend_scheme");
  if (!flag(step, "add_prefix_space", true))
    return "never";
  if (!scheme.empty() && scheme != "always" && scheme != "first" && scheme != "never")
    refuse("prepend_scheme of", step);
  return scheme.empty() ? "always" : scheme;
}

bool isMetaspace(const Json &step) {
  return text(step, "type") == "Metaspace" && text(step, "replacement") == unicode::SpaceMark;
}

bool splitsAtSpaces(const Json &step) {
  return text(step, "type") == "Split" && text(member(step, "pattern"), "String") == " " &&
         !flag(step, "invert");
}

void readNormalizer(const Json &stage, TokenizerSpec &spec) {
  for (const Json *step : steps(stage, "normalizers")) {
    const std::string_view type = text(*step, "type");
    if (type == "NFC")
      spec.options |= blob::Nfc;
    else if (type == "Prepend" && text(*step, "prepend") == unicode::SpaceMark &&
             (spec.options & blob::PrependMark) == 0)
      spec.options |= blob::PrependMark;
    else if (isReplace(*step, " ", unicode::SpaceMark))
      spec.options |= blob::MarkSpaces;
    else
      refuse("normalizer", *step);
  }
}

void readPreTokenizer(const Json &stage, TokenizerSpec &spec) {
  const std::vector<const Json *> all = steps(stage, "pretokenizers");
  const bool marksSpaces = (spec.options & (blob::MarkSpaces | blob::PrependMark)) != 0;
  if (all.size() == 1 && isMetaspace(*all[0])) {
    spec.options |= blob::Characters;
    if (prependScheme(*all[0]) != "never")
      spec.options |= blob::SpaceAtStart;
    if (prependScheme(*all[0]) == "always")
      spec.options |= blob::SpaceAfterAdded;
    if (flag(*all[0], "split", true))
      spec.splits.emplace_back(" [^ ]*");
    return;
  }
  // Gemma splits at spaces, of which its normalizer has left none.
  const bool isIdle = all.empty() || (all.size() == 1 && splitsAtSpaces(*all[0]));
  if (isIdle && (spec.options & blob::MarkSpaces) != 0) {
    spec.options |= blob::Characters;
    return;
  }

  for (const Json *step : all) {
    const std::string_view type = text(*step, "type");
    const std::string_view regex = text(member(*step, "pattern"), "Regex");
    if (type == "Digits") {
      spec.splits.emplace_back(flag(*step, "individual_digits") ? patterns::Digit : R"(\p{N}+)");
    } else if (type == "Split" && !regex.empty() && text(*step, "behavior") == "Isolated") {
      spec.splits.emplace_back(regex);
    } else if (type == "Split" && !regex.empty() && text(*step, "behavior") == "Removed" &&
               flag(*step, "invert") && spec.splits.empty()) {
      spec.splits.emplace_back(regex);
      spec.options |= blob::DropGaps;
    } else if (type == "ByteLevel" && step == all.back() && !marksSpaces &&
               !flag(*step, "add_prefix_space")) {
      if (flag(*step, "use_regex", true))
        spec.splits.emplace_back(patterns::Gpt2);
      return;
    } else {
      refuse("pre_tokenizer", *step);
    }
  }
  fail("a pre_tokenizer that is neither ByteLevel nor Metaspace is not supported");
}

void readDecoder(const Json &stage, TokenizerSpec &spec) {
  const bool characters = (spec.options & blob::Characters) != 0;
  for (const Json *step : steps(stage, "decoders")) {
    const std::string_view type = text(*step, "type");
    const bool stripsOne = type == "Strip" && text(*step, "content") == " " &&
                           member(*step, "start") == 1 && member(*step, "stop") == 0;
    const bool known = characters ? stripsOne || isMetaspace(*step) || type == "ByteFallback" ||
                                        type == "Fuse" || isReplace(*step, unicode::SpaceMark, " ")
                                  : type == "ByteLevel";
    if (!known)
      refuse("decoder", *step);
    if (stripsOne || (isMetaspace(*step) && prependScheme(*step) != "never"))
      spec.options |= blob::StripFirstSpace;
  }
}

/// Takes the token before the text as BOS, and those after it as the closing.
void readPostProcessor(const Json &stage, TokenizerSpec &spec) {
  for (const Json *step : steps(stage, "processors")) {
    const std::string_view type = text(*step, "type");
    if (type == "ByteLevel")
      continue;
    if (type != "TemplateProcessing")
      refuse("post_processor", *step);
    bool isAfterText = false;
    for (const Json &item : list(*step, "single")) {
      if (item.contains("Sequence")) {
        isAfterText = true;
        continue;
      }
      const std::string name(text(member(item, "SpecialToken"), "id"));
      const Json &ids = list(member(member(*step, "special_tokens"), name.c_str()), "ids");
      if (isAfterText) {
        for (const Json &id : ids)
          spec.closing.push_back(tokenId(id, name));
        continue;
      }
      if (ids.size() != 1 || spec.bos != blob::NoToken)
        refuse("post_processor", *step);
      spec.bos = spec.opening = tokenId(ids[0], name);
      spec.options |= blob::AddBos;
    }
  }
}

std::vector<std::pair<std::string_view, std::string_view>> readMerges(const Json &model) {
  std::vector<std::pair<std::string_view, std::string_view>> merges;
  for (const Json &merge : list(model, "merges")) {
    if (merge.is_string())
      merges.push_back(splitMerge(merge.get_ref<const std::string &>()));
    else if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string())
      merges.emplace_back(merge[0].get_ref<const std::string &>(),
                          merge[1].get_ref<const std::string &>());
    else
      fail("merge ", merges.size(), " is neither a string nor a pair of strings");
  }
  return merges;
}

void checkModel(const Json &model) {
  // The oldest files leave the type out.
  const std::string_view type = text(model, "type");
  if (type != "BPE" && !type.empty())
    fail("the model type '", type, "' is not supported; only BPE is");
  if (!model.contains("merges") || !model.contains("vocab"))
    fail("it is JSON, but not a tokenizer.json with model.vocab and model.merges");
  for (const char *key : {"continuing_subword_prefix", "end_of_word_suffix"})
    if (!text(model, key).empty())
      fail("model.", key, " is not supported");
  if (const Json &dropout = member(model, "dropout"); !dropout.is_null() && dropout != 0)
    fail("model.dropout is not supported");
}

void readModel(const Json &model, TokenizerSpec &spec) {
  const Json &vocab = member(model, "vocab", Json::value_t::object);
  readVocab(spec, vocab, flag(model, "byte_fallback"), readMerges(model));
  if (const std::string unknown(text(model, "unk_token")); vocab.contains(unknown))
    spec.unknown = vocab[unknown].get<int32_t>();
  if (flag(model, "fuse_unk"))
    spec.options |= blob::FuseUnknown;
  if (flag(model, "ignore_merges"))
    spec.options |= blob::WholeWords;
}

/// For a file that comes without its configuration.
int32_t findControl(const TokenizerSpec &spec, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    if (const int32_t id = spec.find(name); id >= 0 && spec.tokens[id].kind == TokenKind::Control)
      return id;
  return blob::NoToken;
}

} // namespace

void readVocab(TokenizerSpec &spec, const Json &vocab, bool byteFallback,
               std::span<const std::pair<std::string_view, std::string_view>> merges) {
  std::vector<std::string_view> spellings;
  for (auto entry = vocab.begin(); entry != vocab.end(); ++entry) {
    const std::string &spelling = entry.key();
    const int32_t id = tokenId(entry.value(), spelling);
    spec.token(id) = (spec.options & blob::Characters) != 0 ? characterToken(spelling, byteFallback)
                                                            : byteLevelToken(spelling);
    spellings.resize(spec.tokens.size());
    if (!spellings[id].empty())
      fail("two tokens of the vocabulary have the id ", id);
    spellings[id] = spelling;
  }
  addMerges(spec, spellings, merges);
}

TokenizerSpec readTokenizerJson(const Json &root) {
  TokenizerSpec spec;
  checkModel(member(root, "model"));
  readNormalizer(member(root, "normalizer"), spec);
  readPreTokenizer(member(root, "pre_tokenizer"), spec);
  readDecoder(member(root, "decoder"), spec);
  readPostProcessor(member(root, "post_processor"), spec);
  readModel(member(root, "model"), spec);
  for (const Json &entry : list(root, "added_tokens"))
    spec.add(readAddedToken(entry, member(entry, "id")));
  if (spec.bos == blob::NoToken)
    spec.bos = findControl(spec, {"<s>", "<|begin_of_text|>", "<bos>"});
  spec.eos = findControl(spec, {"</s>", "<|end_of_text|>", "<|endoftext|>", "<eos>"});
  return spec;
}

} // namespace ingot
