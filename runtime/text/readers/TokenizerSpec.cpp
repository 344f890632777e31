#include "runtime/text/readers/TokenizerSpec.h"

#include "runtime/text/encode/Normalizer.h"
#include "runtime/text/encode/TokenizerTables.h"
#include "runtime/text/encode/TurnMarkers.h"
#include "runtime/text/encode/Unicode.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>
#include <tuple>

namespace ingot {
namespace {

using blob::TokenKind;

std::string printedForm(const TokenizerSpec &spec, std::string_view content) {
  if ((spec.options & blob::WordPiece) != 0)
    return concat(" ", content);
  return (spec.options & blob::Characters) != 0 ? unicode::marksToSpaces(content)
                                                : std::string(content);
}

/// Makes control tokens of those that are spelled as one of `names`.
void markAsControl(TokenizerSpec &spec, const std::set<std::string> &names) {
  std::map<std::string, std::string> byPrintedForm;
  for (const std::string &name : names)
    byPrintedForm[printedForm(spec, name)] = name;
  for (int32_t id = 0; id < std::ssize(spec.tokens); ++id) {
    TokenizerSpec::Token &token = spec.tokens[id];
    const auto name = byPrintedForm.find(token.text);
    if (name == byPrintedForm.end() || token.kind == TokenKind::Byte)
      continue;
    token = {name->second, TokenKind::Control};
    spec.added.try_emplace(id, TokenizerSpec::Added{name->second});
  }
}

void setSpacePrefix(TokenizerSpec &spec, SpacePrefix prefix) {
  // Squeezing works on the whole text, which only SentencePiece's own pipeline reproduces.
  if ((spec.options & blob::Characters) == 0 ||
      (spec.options & (blob::SqueezeSpaces | blob::Unigram)) != 0)
    return;
  spec.splits.clear();
  spec.options &=
      ~(blob::PrependMark | blob::SpaceAtStart | blob::SpaceAfterAdded | blob::StripFirstSpace);
  if (prefix != SpacePrefix::Never)
    spec.options |= blob::SpaceAtStart | blob::StripFirstSpace;
  if (prefix == SpacePrefix::Always)
    spec.options |= blob::SpaceAfterAdded;
}

class BlobWriter {
public:
  explicit BlobWriter(const TokenizerSpec &spec) : spec(spec) {}

  std::string write() && {
    blob::Header header{blob::Magic,  blob::Version, sizeof(header), 0,
                        spec.options, spec.bos,      spec.eos,       spec.unknown};
    std::vector<blob::Token> tokens;
    std::vector<blob::Rule> rules;
    tokens.reserve(spec.tokens.size());
    for (const TokenizerSpec::Token &token : spec.tokens)
      tokens.push_back({intern(token.text), append(rules, token.rules), token.kind});
    header.tokens = section(tokens);
    header.rules = section(rules);
    header.lookup = section(lookupTable());
    header.byteTokens = section(byteTokens());
    header.added = section(addedTokens());
    header.splits = section(splitPatterns());
    header.opening = spec.opening;
    header.characterMap = append(bytes, spec.characterMap);
    header.scores = section(spec.scores);
    for (const TokenizerSpec::Token &token : spec.tokens)
      if (token.kind == TokenKind::Normal)
        header.longestToken = std::max<uint32_t>(header.longestToken, token.text.size());
    header.longestWord = spec.longestWord;
    header.strings = append(bytes, strings);
    header.blobSize = bytes.size();
    std::memcpy(bytes.data(), &header, sizeof(header));
    return std::move(bytes);
  }

private:
  template <typename Target, typename Source>
  static blob::Range append(Target &target, const Source &source) {
    const blob::Range range{static_cast<uint32_t>(target.size()),
                            static_cast<uint32_t>(source.size())};
    target.insert(target.end(), source.begin(), source.end());
    return range;
  }

  template <typename T>
  blob::Range section(const std::vector<T> &elements) {
    return append(bytes, std::string_view(reinterpret_cast<const char *>(elements.data()),
                                          elements.size() * sizeof(T)));
  }

  blob::Range intern(std::string_view text) {
    if (text.size() > limits::MaxTokenBytes)
      fail("a token or pattern has ", text.size(), " bytes; the limit is ", limits::MaxTokenBytes);
    return append(strings, text);
  }

  std::vector<int32_t> lookupTable() const {
    std::vector<int32_t> slots(std::bit_ceil(2 * spec.tokens.size()), blob::NoToken);
    for (int32_t id = 0; id < std::ssize(spec.tokens); ++id) {
      const TokenizerSpec::Token &token = spec.tokens[id];
      if (token.kind != TokenKind::Normal)
        continue;
      size_t slot = blob::hash(token.text) % slots.size();
      for (; slots[slot] != blob::NoToken; slot = (slot + 1) % slots.size())
        if (spec.tokens[slots[slot]].text == token.text)
          fail("tokens ", slots[slot], " and ", id, " are the same");
      slots[slot] = id;
    }
    return slots;
  }

  std::vector<int32_t> byteTokens() const {
    std::vector<int32_t> ids(256, blob::NoToken);
    for (int32_t id = 0; id < std::ssize(spec.tokens); ++id)
      if (spec.tokens[id].kind == TokenKind::Byte)
        ids[static_cast<uint8_t>(spec.tokens[id].text[0])] = id;
    if (std::ranges::count(ids, blob::NoToken) == 256)
      return ids;
    // Gemma's tokenizer.json has a tab in place of <0x09>.
    for (int32_t id = 0; id < std::ssize(spec.tokens); ++id)
      if (const auto &[text, kind, rules] = spec.tokens[id];
          kind == TokenKind::Normal && text.size() == 1)
        if (int32_t &slot = ids[static_cast<uint8_t>(text[0])]; slot == blob::NoToken)
          slot = id;
    if (const auto missing = std::ranges::count(ids, blob::NoToken); missing != 0)
      fail(missing, " of the 256 byte tokens are missing");
    return ids;
  }

  std::string patternOf(const TokenizerSpec::Added &added) const {
    if ((added.options & blob::Normalized) == 0 || added.isPiece)
      return added.content;
    return std::string(
        normalize(MarkedText(added.content), spec.options, spec.characterMap).view());
  }

  std::vector<blob::Added> addedTokens() {
    // Where two have the same pattern, the later id wins.
    std::map<std::pair<std::string, uint32_t>, int32_t> sorted;
    for (const auto &[id, added] : spec.added)
      sorted[{patternOf(added), added.options & blob::Normalized}] = id;
    std::vector<blob::Added> records;
    for (const auto &[key, id] : sorted)
      if (!key.first.empty())
        records.push_back({intern(key.first), id, spec.added.at(id).options});
    return records;
  }

  std::vector<blob::Range> splitPatterns() {
    if (spec.splits.size() > limits::MaxSplitPatterns)
      fail("it has ", spec.splits.size(), " split patterns; the limit is ",
           limits::MaxSplitPatterns);
    std::vector<blob::Range> patterns;
    patterns.reserve(spec.splits.size());
    for (const std::string &pattern : spec.splits)
      patterns.push_back(intern(translatePattern(pattern)));
    return patterns;
  }

  const TokenizerSpec &spec;
  std::string bytes = std::string(sizeof(blob::Header), '\0');
  std::string strings;
};

} // namespace

TokenizerSpec::Token &TokenizerSpec::token(int64_t id) {
  if (id < 0 || id >= limits::MaxTokenizerTokens)
    fail("token id ", id, " is not between 0 and ", limits::MaxTokenizerTokens - 1);
  if (id >= std::ssize(tokens))
    tokens.resize(id + 1);
  return tokens[id];
}

void TokenizerSpec::add(const AddedToken &source) {
  Token &target = token(source.id);
  const std::string printed = printedForm(*this, source.content);
  if (target.kind == TokenKind::Normal && target.text != printed && !source.special)
    fail("the added token '", source.content, "' has id ", source.id, ", which is taken");
  if (source.special)
    target = {source.content, TokenKind::Control};
  else if (target.kind != TokenKind::Normal && target.kind != TokenKind::Byte)
    target = {printed, TokenKind::Literal};

  // Gemma's configuration lists its pieces for runs of spaces, which must go on matching spaces.
  Added &entry = added[source.id];
  if (entry.isPiece && entry.content == source.content && printed != source.content)
    return;
  entry = {source.content};
  if (source.stripLeft)
    entry.options |= blob::StripLeft;
  if (source.stripRight)
    entry.options |= blob::StripRight;
  if (source.normalized)
    entry.options |= blob::Normalized;
}

int32_t TokenizerSpec::find(std::string_view content) const {
  const std::string printed = printedForm(*this, content);
  for (int32_t id = 0; id < std::ssize(tokens); ++id)
    if (tokens[id].text == (tokens[id].kind == TokenKind::Control ? content : printed))
      return id;
  return blob::NoToken;
}

void TokenizerSpec::apply(const TokenizerOptions &overrides) {
  std::set<std::string> controlNames;
  for (const AddedToken &each : overrides.addedTokens) {
    if (each.id >= 0)
      add(each);
    else if (each.special)
      controlNames.insert(each.content);
  }
  for (const auto &[key, name, id] : {std::tuple{"bos_token", &overrides.bosToken, &bos},
                                      std::tuple{"eos_token", &overrides.eosToken, &eos}}) {
    if (name->empty())
      continue;
    *id = find(*name);
    if (*id == blob::NoToken)
      fail("the ", key, " '", *name, "' of its configuration is not in the vocabulary");
    controlNames.insert(*name);
  }
  if (overrides.className == "GPT2Tokenizer" && bos == blob::NoToken)
    bos = find("<|endoftext|>");
  if (overrides.hasNoBos && opening == blob::NoToken && (options & blob::Characters) == 0)
    bos = blob::NoToken;
  if (overrides.spacePrefix)
    setSpacePrefix(*this, *overrides.spacePrefix);
  controlNames.erase("");
  if (!controlNames.empty())
    markAsControl(*this, controlNames);
  if (overrides.addBos)
    options = *overrides.addBos ? options | blob::AddBos : options & ~blob::AddBos;
  if (bos == blob::NoToken)
    options &= ~blob::AddBos;
  if (overrides.addEos && eos != blob::NoToken)
    frames = Frames::closingWith({eos});
  if ((options & blob::WordPiece) == 0)
    return;
  // Accents go with capitals, unless the configuration speaks of them.
  const bool lowers = overrides.lowersCase.value_or((options & blob::LowerCase) != 0);
  if (overrides.stripsAccents || lowers != ((options & blob::LowerCase) != 0))
    setOption(blob::StripAccents, overrides.stripsAccents.value_or(lowers));
  setOption(blob::LowerCase, lowers);
  if (overrides.splitsHan)
    setOption(blob::SpaceAroundHan, *overrides.splitsHan);
}

void TokenizerSpec::protectTurnMarkers() {
  for (const auto &[id, each] : added)
    if (isTurnMarker(each.content))
      tokens[id] = {each.content, TokenKind::Control};
}

std::string TokenizerSpec::serialize() const {
  if (std::ranges::none_of(tokens, [](const Token &t) { return t.kind == TokenKind::Normal; }))
    fail("its vocabulary is empty");
  for (const int32_t id : {bos, eos, unknown, opening})
    if (id < blob::NoToken || id >= std::ssize(tokens))
      fail("the special token id ", id, " is outside its ", tokens.size(), " tokens");
  if ((options & (blob::WordPiece | blob::Unigram)) != 0 && unknown == blob::NoToken)
    fail("it has no token for what is unknown");
  std::string bytes = BlobWriter(*this).write();
  // Compiles the split patterns, so that a bad one is refused now rather than when it is run.
  // Likewise the character map, below.
  const TokenizerTables tables(bytes);
  if (tables.has(blob::Characters) && tables.find(" ") == blob::NoToken)
    fail("its vocabulary has no token for a space");
  normalize(MarkedText("a"), options, characterMap);
  return bytes;
}

} // namespace ingot
