#include "runtime/text/encode/Normalizer.h"

#include "runtime/support/Bytes.h"
#include "runtime/text/encode/BertCharacters.h"
#include "runtime/text/encode/BlobFormat.h"
#include "runtime/text/encode/Unicode.h"

#include <optional>

namespace ingot {
namespace {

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

/// Calls `rewrite` with each character, its bytes, and the result so far.
std::string rewriteEach(std::string_view text, const auto &rewrite) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const unicode::Character character = unicode::firstCharacter(text);
    rewrite(character.code, text.substr(0, character.size), result);
    text.remove_prefix(character.size);
  }
  return result;
}

std::string dropControls(std::string_view text) {
  return rewriteEach(text, [](char32_t code, std::string_view bytes, std::string &result) {
    if (!bert::isAmong(bert::Controls, code))
      result += unicode::isWhiteSpace(code) ? " " : bytes;
  });
}

std::string spaceAroundHan(std::string_view text) {
  return rewriteEach(text, [](char32_t code, std::string_view bytes, std::string &result) {
    const std::string_view space = bert::isAmong(bert::Han, code) ? " " : "";
    result.append(space).append(bytes).append(space);
  });
}

std::string stripAccents(std::string_view text) {
  return rewriteEach(unicode::toNfd(text),
                     [](char32_t code, std::string_view bytes, std::string &result) {
                       if (!bert::isAmong(bert::Accents, code))
                         result += bytes;
                     });
}

std::string joinSpaces(std::string_view text) {
  return rewriteEach(text, [](char32_t code, std::string_view bytes, std::string &result) {
    if (code != ' ' || !result.ends_with(' '))
      result += bytes;
  });
}

/// SentencePiece's table of replacements: the size of a double-array trie, its units of 32 bits,
/// and then the texts that its leaves point to, each ended by a zero.
class CharacterMap {
public:
  explicit CharacterMap(std::string_view bytes) {
    require(bytes.size() >= sizeof(uint32_t) &&
            fits(sizeof(uint32_t), load<uint32_t>(bytes.data()), bytes.size()));
    units = bytes.substr(sizeof(uint32_t), load<uint32_t>(bytes.data()));
    texts = bytes.substr(sizeof(uint32_t) + units.size());
  }

  /// As `tokenizers` does it: a short grapheme as a whole, and otherwise each character.
  std::string apply(std::string_view text) const {
    constexpr size_t LongestWhole = 5;
    std::string result;
    while (!text.empty()) {
      const std::string_view grapheme = text.substr(0, unicode::firstGraphemeSize(text));
      const auto whole = grapheme.size() <= LongestWhole ? find(grapheme) : std::nullopt;
      if (whole)
        result += *whole;
      else
        result += rewriteEach(grapheme, [&](char32_t, std::string_view bytes, std::string &part) {
          part += find(bytes).value_or(bytes);
        });
      text.remove_prefix(grapheme.size());
    }
    return result;
  }

private:
  static void require(bool condition) {
    if (!condition)
      fail("the tokenizer's precompiled_charsmap is damaged");
  }

  uint32_t unit(size_t index) const {
    require(index < units.size() / sizeof(uint32_t));
    return load<uint32_t>(units.data() + index * sizeof(uint32_t));
  }

  /// The replacement of the shortest start of `key` that has one.
  std::optional<std::string_view> find(std::string_view key) const {
    constexpr uint32_t IsLeaf = 1U << 31;
    constexpr uint32_t HasLeaf = 1U << 8;
    constexpr uint32_t IsFar = 1U << 9;
    const auto children = [](uint32_t node) {
      return (node >> 10) << ((node & IsFar) != 0 ? 8 : 0);
    };
    size_t at = children(unit(0));
    for (const uint8_t byte : key.substr(0, key.find('\0'))) {
      const uint32_t node = unit(at ^= byte);
      if ((node & (IsLeaf | 0xFF)) != byte)
        break;
      at ^= children(node);
      if ((node & HasLeaf) != 0) {
        const size_t begin = unit(at) & ~IsLeaf;
        require(begin <= texts.size());
        return texts.substr(begin, texts.find('\0', begin) - begin);
      }
    }
    return std::nullopt;
  }

  std::string_view units;
  std::string_view texts;
};

} // namespace

MarkedText normalize(MarkedText text, uint32_t options, std::string_view characterMap) {
  // These blur whose bytes are whose, so a stretch that one changes has one origin throughout.
  const auto rewriteIf = [&](bool applies, const auto &rewrite) {
    if (!applies)
      return;
    if (const auto changed = rewrite(text.view()); changed != text.view())
      text = MarkedText(changed, text.origin());
  };
  const bool isAscii = std::ranges::all_of(text.view(), [](uint8_t byte) { return byte < 0x80; });
  rewriteIf((options & blob::DropControls) != 0, dropControls);
  rewriteIf((options & blob::SpaceAroundHan) != 0 && !isAscii, spaceAroundHan);
  rewriteIf((options & blob::StripAccents) != 0 && !isAscii, stripAccents);
  rewriteIf((options & blob::LowerCase) != 0, unicode::toLower);
  rewriteIf(!characterMap.empty(),
            [&](std::string_view all) { return CharacterMap(characterMap).apply(all); });
  rewriteIf((options & blob::TrimStart) != 0, unicode::withoutLeadingSpace);
  rewriteIf((options & blob::TrimEnd) != 0, unicode::withoutTrailingSpace);
  rewriteIf((options & blob::JoinSpaces) != 0, joinSpaces);
  rewriteIf((options & blob::Nfc) != 0, unicode::toNfc);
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

} // namespace ingot
