#include "runtime/text/encode/Encoder.h"

#include "runtime/text/encode/Merger.h"
#include "runtime/text/encode/TurnMarkers.h"
#include "runtime/text/encode/Unicode.h"

#include <algorithm>
#include <span>

namespace ingot {
namespace {

using Added = TokenizerTables::Added;

MarkedText squeezeSpaces(const MarkedText &text) {
  std::string_view kept = text.view();
  // SentencePiece trims the end after it has turned spaces into marks.
  while (kept.ends_with(' ') || kept.ends_with(unicode::SpaceMark))
    kept.remove_suffix(kept.ends_with(' ') ? 1 : unicode::SpaceMark.size());
  MarkedText result;
  for (size_t at = 0; at < kept.size(); ++at)
    if (kept[at] != ' ' || (at > 0 && kept[at - 1] != ' '))
      result.append(text, at, 1);
  return result;
}

MarkedText markSpaces(const MarkedText &text) {
  MarkedText result;
  size_t done = 0;
  for (size_t at = 0; (at = text.view().find(' ', done)) != std::string::npos; done = at + 1) {
    result.append(text, done, at - done);
    result.append(unicode::SpaceMark, text.origin(at, 1));
  }
  result.append(text, done);
  return result;
}

size_t leadingSpaceSize(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty() && unicode::isWhiteSpace(unicode::firstCharacter(rest).code))
    rest.remove_prefix(unicode::firstCharacter(rest).size);
  return text.size() - rest.size();
}

size_t sizeWithoutTrailingSpace(std::string_view text) {
  while (!text.empty() && unicode::isWhiteSpace(unicode::lastCharacter(text).code))
    text.remove_suffix(unicode::lastCharacter(text).size);
  return text.size();
}

class Encoder {
public:
  explicit Encoder(const TokenizerTables &tables) : tables(tables), merger(tables) {}

  std::vector<int32_t> run(const MarkedText &text) && {
    cutAdded(text, tables.rawAdded, [&](MarkedText raw) {
      cutAdded(normalize(std::move(raw), tables.header.options), tables.normalizedAdded,
               [&](const MarkedText &stretch) { encodeStretch(stretch.view()); });
    });
    return std::move(ids);
  }

private:
  bool mayWrite(Origin origin, int32_t id) const {
    if (origin == Origin::Template)
      return true;
    if (tables.kind(id) == blob::TokenKind::Control)
      return origin == Origin::System && isReasoningMarker(tables.text(id));
    return origin != Origin::Outsider || !isFrameMarker(tables.text(id));
  }

  /// The longest added token at `begin` that may be used there.
  const Added *matchAdded(const MarkedText &text, size_t begin, std::span<const Added> left) const {
    const Added *longest = nullptr;
    const std::string_view rest = text.view().substr(begin);
    for (size_t depth = 0; depth < rest.size() && !left.empty(); ++depth) {
      left = std::ranges::equal_range(
          left, static_cast<uint8_t>(rest[depth]), {},
          [&](const Added &added) -> uint8_t { return added.pattern[depth]; });
      if (left.empty() || left[0].pattern.size() > depth + 1)
        continue;
      if (mayWrite(text.origin(begin, depth + 1), left[0].id))
        longest = left.data();
      left = left.subspan(1);
    }
    return longest;
  }

  /// Emits the added tokens in `text`, and hands what lies between them to `visit`.
  template <typename Visit>
  void cutAdded(const MarkedText &text, const TokenizerTables::AddedSet &set, Visit visit) {
    const std::string_view bytes = text.view();
    size_t done = 0;
    for (size_t at = 0; at < bytes.size();) {
      const bool possible = set.firstBytes[static_cast<uint8_t>(bytes[at])];
      const Added *added = possible ? matchAdded(text, at, set.tokens) : nullptr;
      if (added == nullptr) {
        ++at;
        continue;
      }
      size_t before = at - done;
      if ((added->options & blob::StripLeft) != 0)
        before = sizeWithoutTrailingSpace(bytes.substr(done, before));
      if (before > 0)
        visit(text.slice(done, before));
      ids.push_back(added->id);
      at += added->pattern.size();
      if ((added->options & blob::StripRight) != 0)
        at += leadingSpaceSize(bytes.substr(at));
      done = at;
    }
    if (done < bytes.size())
      visit(text.slice(done));
  }

  void encodeStretch(std::string_view text) {
    if (!tables.has(blob::Characters)) {
      splitAroundInvalid(text);
      return;
    }
    std::string spaced = unicode::marksToSpaces(text);
    if (tables.has(ids.empty() ? blob::SpaceAtStart : blob::SpaceAfterAdded) && spaced[0] != ' ')
      spaced.insert(0, " ");
    splitAroundInvalid(spaced);
  }

  void splitAroundInvalid(std::string_view text) {
    while (!text.empty()) {
      const size_t valid = unicode::validPrefixSize(text);
      if (valid > 0)
        split(text.substr(0, valid), tables.splitters);
      else
        merger.encode(text.substr(0, 1), ids);
      text.remove_prefix(std::max<size_t>(valid, 1));
    }
  }

  void split(std::string_view text, std::span<const Splitter> splitters) {
    if (splitters.empty())
      merger.encode(text, ids);
    else
      splitters[0].split(text, [&](std::string_view part) { split(part, splitters.subspan(1)); });
  }

  const TokenizerTables &tables;
  Merger merger;
  std::vector<int32_t> ids;
};

} // namespace

MarkedText normalize(MarkedText text, uint32_t options) {
  if ((options & blob::Nfc) != 0) {
    // Composition blurs whose bytes are whose, so a stretch that it changes has one origin
    // throughout.
    if (const std::string composed = unicode::toNfc(text.view()); composed != text.view())
      text = MarkedText(composed, text.origin());
  }
  if ((options & blob::SqueezeSpaces) != 0)
    text = squeezeSpaces(text);
  if ((options & blob::PrependMark) != 0 && text.size() > 0) {
    MarkedText prefixed(unicode::SpaceMark);
    prefixed.append(text);
    text = std::move(prefixed);
  }
  if ((options & blob::MarkSpaces) != 0)
    text = markSpaces(text);
  return text;
}

std::vector<int32_t> encodeText(const TokenizerTables &tables, const MarkedText &text) {
  return Encoder(tables).run(text);
}

} // namespace ingot
