#include "runtime/text/encode/Encoder.h"

#include "runtime/text/encode/Merger.h"
#include "runtime/text/encode/TurnMarkers.h"
#include "runtime/text/encode/Unicode.h"

#include "runtime/text/encode/Normalizer.h"
#include "runtime/text/encode/Subwords.h"
#include <algorithm>
#include <span>

namespace ingot {
namespace {

using Added = TokenizerTables::Added;

class Encoder {
public:
  explicit Encoder(const TokenizerTables &tables) : tables(tables), merger(tables) {}

  std::vector<int32_t> run(const MarkedText &text) && {
    cutAdded(text, tables.rawAdded, [&](MarkedText raw) {
      cutAdded(normalize(std::move(raw), tables.header.options, tables.characterMap()),
               tables.normalizedAdded,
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
        before = unicode::withoutTrailingSpace(bytes.substr(done, before)).size();
      if (before > 0)
        visit(text.slice(done, before));
      ids.push_back(added->id);
      at += added->pattern.size();
      if ((added->options & blob::StripRight) != 0)
        at = bytes.size() - unicode::withoutLeadingSpace(bytes.substr(at)).size();
      done = at;
    }
    if (done < bytes.size())
      visit(text.slice(done));
  }

  void encodeStretch(std::string_view text) {
    if (!tables.has(blob::SplitAtWhiteSpace)) {
      encodePart(text);
      return;
    }
    while (!(text = unicode::withoutLeadingSpace(text)).empty()) {
      size_t size = 0;
      while (size < text.size() &&
             !unicode::isWhiteSpace(unicode::firstCharacter(text.substr(size)).code))
        size += unicode::firstCharacter(text.substr(size)).size;
      encodePart(text.substr(0, size));
      text.remove_prefix(size);
    }
  }

  void encodePart(std::string_view text) {
    if (tables.has(blob::WordPiece)) {
      encodeWordPieces(tables, text, ids);
      return;
    }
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
        encodeWord(text.substr(0, 1));
      text.remove_prefix(std::max<size_t>(valid, 1));
    }
  }

  void split(std::string_view text, std::span<const Splitter> splitters) {
    if (splitters.empty())
      encodeWord(text);
    else
      splitters[0].split(text, [&](std::string_view part) { split(part, splitters.subspan(1)); });
  }

  void encodeWord(std::string_view word) {
    if (tables.has(blob::Unigram))
      encodeUnigram(tables, word, ids);
    else
      merger.encode(word, ids);
  }

  const TokenizerTables &tables;
  Merger merger;
  std::vector<int32_t> ids;
};

} // namespace

std::vector<int32_t> encodeText(const TokenizerTables &tables, const MarkedText &text) {
  return Encoder(tables).run(text);
}

} // namespace ingot
