// Hugging Face's tokenizer.json.
#include "runtime/support/Base64.h"
#include "runtime/support/Error.h"
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/readers/JsonFields.h"
#include "runtime/text/readers/Readers.h"
#include <algorithm>
#include <array>
#include <charconv>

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

/// The options that a step stands for, if it is one of those that encoders have.
std::optional<uint32_t> optionsOfRewrite(const Json &step) {
  const std::string_view type = text(step, "type");
  const auto when = [&](const char *key, uint32_t option, bool usual = true) {
    return flag(step, key, usual) ? option : 0;
  };
  if (type == "BertNormalizer")
    return when("clean_text", blob::DropControls) |
           when("handle_chinese_chars", blob::SpaceAroundHan) |
           when("strip_accents", blob::StripAccents, flag(step, "lowercase", true)) |
           when("lowercase", blob::LowerCase);
  if (type == "Lowercase")
    return blob::LowerCase;
  if (type == "Strip")
    return when("strip_left", blob::TrimStart) | when("strip_right", blob::TrimEnd);
  if (type == "Replace" && text(member(step, "pattern"), "Regex") == " {2,}" &&
      (text(step, "content") == " " || text(step, "content") == unicode::SpaceMark))
    return blob::JoinSpaces;
  return std::nullopt;
}

void readNormalizer(const Json &stage, TokenizerSpec &spec) {
  for (const Json *step : steps(stage, "normalizers")) {
    const std::string_view type = text(*step, "type");
    // A blob applies its steps in a fixed order, which must be that of the file.
    const uint32_t last = blob::Nfc | blob::PrependMark | blob::MarkSpaces;
    const uint32_t rewrite = optionsOfRewrite(*step).value_or(0);
    const bool isInTurn = (spec.options & last) == 0 && spec.options < (rewrite & -rewrite) &&
                          (rewrite >= blob::TrimStart || spec.characterMap.empty());
    if (isInTurn || optionsOfRewrite(*step) == 0) {
      spec.options |= rewrite;
    } else if (type == "Precompiled" && spec.characterMap.empty() && (spec.options & last) == 0 &&
               spec.options < blob::TrimStart) {
      const std::optional<std::string> map = decodeBase64(text(*step, "precompiled_charsmap"));
      if (!map)
        fail("its precompiled_charsmap is not Base64");
      spec.characterMap = *map;
    } else if (type == "NFC")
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
  std::vector<const Json *> all = steps(stage, "pretokenizers");
  if ((spec.options & blob::WordPiece) != 0) {
    if (all.size() != 1 || text(*all[0], "type") != "BertPreTokenizer")
      fail("WordPiece is supported only with the pre_tokenizer 'BertPreTokenizer'");
    return;
  }
  if (all.size() == 2 && text(*all[0], "type") == "WhitespaceSplit" && isMetaspace(*all[1]) &&
      prependScheme(*all[1]) == "always") {
    spec.options |= blob::SplitAtWhiteSpace;
    all.erase(all.begin());
  }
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
  // No model writes text with it.
  if ((spec.options & blob::WordPiece) != 0)
    return;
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

Frame readFrame(const Json &step, const char *key) {
  Frame frame;
  for (const Json &item : list(step, key)) {
    const bool isText = item.contains("Sequence");
    const Json &piece = member(item, isText ? "Sequence" : "SpecialToken");
    const std::string name(text(piece, "id"));
    const int32_t type =
        member(piece, "type_id").is_null() ? 0 : tokenId(piece["type_id"], "type_id");
    if (isText)
      frame.push_back({name == "B" ? FramePiece::Second : FramePiece::First, type});
    else
      for (const Json &id : list(member(member(step, "special_tokens"), name.c_str()), "ids"))
        frame.push_back({tokenId(id, name), type});
  }
  return frame;
}

Frames readFrames(const Json &step) {
  const std::string_view type = text(step, "type");
  if (type == "TemplateProcessing")
    return {readFrame(step, "single"), readFrame(step, "pair")};
  const auto idOf = [&](const char *key) {
    const Json &token = list(step, key);
    if (token.size() != 2)
      refuse("post_processor", step);
    return tokenId(token[1], key);
  };
  if (type != "BertProcessing" && type != "RobertaProcessing")
    refuse("post_processor", step);
  return (type == "BertProcessing" ? Frames::ofBert : Frames::ofRoberta)(idOf("cls"), idOf("sep"));
}

/// Takes the token before the text as BOS.
void readPostProcessor(const Json &stage, TokenizerSpec &spec) {
  spec.frames.pair = {{FramePiece::First}, {FramePiece::Second, 1}};
  for (const Json *step : steps(stage, "processors")) {
    if (text(*step, "type") == "ByteLevel")
      continue;
    Frames frames = readFrames(*step);
    const auto before = std::ranges::find(frames.single, FramePiece::First, &FramePiece::id) -
                        frames.single.begin();
    if (before > 1 || before == std::ssize(frames.single) || spec.bos != blob::NoToken)
      refuse("post_processor", *step);
    if (before == 1) {
      spec.bos = spec.opening = frames.single.front().id;
      spec.options |= blob::AddBos;
    }
    // With nothing after it, a text is framed as a prompt is.
    if (frames.single.back().id == FramePiece::First)
      frames.single = Frames().single;
    spec.frames = std::move(frames);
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

/// The oldest files leave it out.
std::string_view typeOfModel(const Json &model) {
  const std::string_view type = text(model, "type");
  if (type.empty() && model.contains("max_input_chars_per_word"))
    return "WordPiece";
  if (type.empty())
    return model.contains("unk_id") ? "Unigram" : "BPE";
  if (type != "BPE" && type != "WordPiece" && type != "Unigram")
    fail("the model type '", type, "' is not supported; only BPE, WordPiece and Unigram are");
  return type;
}

void readWordPieces(const Json &model, TokenizerSpec &spec) {
  const std::string_view prefix = text(model, "continuing_subword_prefix");
  if (prefix.empty())
    fail("WordPiece without a continuing_subword_prefix is not supported");
  const Json &vocab = member(model, "vocab", Json::value_t::object);
  std::vector<std::string> texts;
  for (auto entry = vocab.begin(); entry != vocab.end(); ++entry) {
    const int32_t id = tokenId(entry.value(), entry.key());
    spec.token(id);
    texts.resize(spec.tokens.size());
    texts[id] = wordPieceText(entry.key(), prefix);
  }
  setWordPieces(spec, texts);
  spec.unknown = spec.find(text(model, "unk_token"));
  if (const Json &most = member(model, "max_input_chars_per_word"); !most.is_null())
    spec.longestWord = tokenId(most, "max_input_chars_per_word");
}

/// `tokenizers` reads a number as its digits over a power of ten, and so rounds it twice. The last
/// bit decides between orders of the same tokens, as in "z" "zzz" and "zzz" "z".
double scoreOf(const Json &number) {
  std::array<char, 32> digits{};
  const std::string text(digits.data(),
                         std::to_chars(digits.begin(), digits.end(), number.get<double>()).ptr);
  const size_t point = text.find('.');
  if (point == std::string::npos || text.find('e') != std::string::npos)
    return number.get<double>();
  double scale = 1;
  for (size_t place = point + 1; place < text.size(); ++place)
    scale *= 10;
  return std::strtod(std::string(text).erase(point, 1).c_str(), nullptr) / scale;
}

void readUnigrams(const Json &model, TokenizerSpec &spec) {
  if (flag(model, "byte_fallback"))
    fail("Unigram with byte_fallback is not supported");
  if ((spec.options & blob::Characters) == 0)
    fail("Unigram is supported only with the pre_tokenizer 'Metaspace'");
  std::vector<std::pair<std::string_view, double>> pieces;
  for (const Json &piece : list(model, "vocab")) {
    if (!piece.is_array() || piece.size() != 2 || !piece[0].is_string() || !piece[1].is_number())
      fail("token ", pieces.size(), " is not a text with a score");
    pieces.emplace_back(piece[0].get_ref<const std::string &>(), scoreOf(piece[1]));
  }
  const Json &unknown = member(model, "unk_id");
  setUnigrams(spec, pieces, unknown.is_null() ? blob::NoToken : tokenId(unknown, "unk_id"));
}

void checkMerged(const Json &model) {
  if (!model.contains("merges") || !model.contains("vocab"))
    fail("it is JSON, but not a tokenizer.json with model.vocab and model.merges");
  for (const char *key : {"continuing_subword_prefix", "end_of_word_suffix"})
    if (!text(model, key).empty())
      fail("model.", key, " is not supported");
  if (const Json &dropout = member(model, "dropout"); !dropout.is_null() && dropout != 0)
    fail("model.dropout is not supported");
}

void readMerged(const Json &model, TokenizerSpec &spec) {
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
  const Json &model = member(root, "model");
  const std::string_view type = typeOfModel(model);
  if (type == "BPE")
    checkMerged(model);
  readNormalizer(member(root, "normalizer"), spec);
  if (type == "WordPiece")
    readWordPieces(model, spec);
  readPreTokenizer(member(root, "pre_tokenizer"), spec);
  readDecoder(member(root, "decoder"), spec);
  readPostProcessor(member(root, "post_processor"), spec);
  if (type == "BPE")
    readMerged(model, spec);
  else if (type == "Unigram")
    readUnigrams(model, spec);
  for (const Json &entry : list(root, "added_tokens"))
    spec.add(readAddedToken(entry, member(entry, "id")));
  if (spec.bos == blob::NoToken)
    spec.bos = findControl(spec, {"<s>", "<|begin_of_text|>", "<bos>"});
  spec.eos = findControl(spec, {"</s>", "<|end_of_text|>", "<|endoftext|>", "<eos>"});
  return spec;
}

} // namespace ingot
