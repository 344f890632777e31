#include "runtime/text/encode/TokenizerTables.h"

#include "runtime/support/Bytes.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

namespace ingot {
namespace {

void require(bool condition) {
  if (!condition)
    fail("the compiled tokenizer is damaged");
}

} // namespace

template <typename T>
T TokenizerTables::element(blob::Range section, size_t index) const {
  require(index < section.size / sizeof(T));
  return load<T>(contents.data() + section.begin + index * sizeof(T));
}

TokenizerTables::TokenizerTables(std::string_view bytes) : contents(bytes) {
  require(contents.size() >= sizeof(header));
  header = element<blob::Header>({0, sizeof(header)}, 0);
  require(header.magic == blob::Magic);
  if (header.version != blob::Version || (header.options & ~blob::KnownOptions) != 0)
    fail("the compiled tokenizer needs a newer version of Ingot");
  require(header.blobSize == contents.size() && header.headerSize >= blob::SmallestHeader);
  if (header.headerSize < sizeof(header)) {
    header = {.opening = blob::NoToken};
    std::memcpy(&header, contents.data(),
                load<uint32_t>(contents.data() + offsetof(blob::Header, headerSize)));
  }
  for (const blob::Range section :
       {header.strings, header.tokens, header.rules, header.lookup, header.byteTokens, header.added,
        header.splits, header.characterMap, header.scores})
    require(fits(section.begin, section.size, contents.size()));
  require(std::has_single_bit(header.lookup.size / sizeof(int32_t)));
  for (const int32_t id : {header.bos, header.eos, header.unknown, header.opening})
    checkedId(id);
  if (header.opening == blob::NoToken)
    header.opening = header.bos;
  require(header.unknown != blob::NoToken || !(has(blob::WordPiece) || has(blob::Unigram)));
  require(header.opening != blob::NoToken || !has(blob::AddBos));

  for (size_t i = 0; i < header.added.size / sizeof(blob::Added); ++i) {
    const auto added = element<blob::Added>(header.added, i);
    const std::string_view pattern = string(added.pattern);
    AddedSet &set = (added.options & blob::Normalized) != 0 ? normalizedAdded : rawAdded;
    require(!pattern.empty() && checkedId(added.id) != blob::NoToken);
    require(set.tokens.empty() || set.tokens.back().pattern < pattern);
    set.tokens.push_back({pattern, added.id, added.options});
    set.firstBytes.set(static_cast<uint8_t>(pattern[0]));
  }

  const size_t splitCount = header.splits.size / sizeof(blob::Range);
  require(splitCount <= limits::MaxSplitPatterns);
  for (size_t i = 0; i < splitCount; ++i)
    splitters.emplace_back(string(element<blob::Range>(header.splits, i)),
                           /*dropsGaps=*/i == 0 && has(blob::DropGaps));
}

std::string_view TokenizerTables::string(blob::Range range) const {
  require(fits(range.begin, range.size, header.strings.size));
  return contents.substr(size_t{header.strings.begin} + range.begin, range.size);
}

int32_t TokenizerTables::checkedId(int32_t id) const {
  require(id >= blob::NoToken && id < size());
  return id;
}

std::string_view TokenizerTables::text(int32_t id) const {
  return string(element<blob::Token>(header.tokens, id).text);
}

blob::TokenKind TokenizerTables::kind(int32_t id) const {
  return element<blob::Token>(header.tokens, id).kind;
}

int32_t TokenizerTables::find(std::string_view bytes) const {
  const size_t slots = header.lookup.size / sizeof(int32_t);
  const size_t first = blob::hash(bytes);
  for (size_t probe = 0;; ++probe) {
    require(probe < slots);
    const auto id = element<int32_t>(header.lookup, (first + probe) & (slots - 1));
    if (id == blob::NoToken || text(id) == bytes)
      return id;
  }
}

double TokenizerTables::score(int32_t id) const { return element<double>(header.scores, id); }

std::string_view TokenizerTables::characterMap() const {
  return contents.substr(header.characterMap.begin, header.characterMap.size);
}

int32_t TokenizerTables::byteToken(uint8_t byte) const {
  return checkedId(element<int32_t>(header.byteTokens, byte));
}

std::optional<uint32_t> TokenizerTables::mergeRank(int32_t left, int32_t joined) const {
  const blob::Range rules = element<blob::Token>(header.tokens, joined).rules;
  for (size_t i = 0; i < rules.size; ++i) {
    const auto rule = element<blob::Rule>(header.rules, rules.begin + i);
    if (rule.left == left || rule.left == blob::AnyToken)
      return rule.rank;
  }
  return std::nullopt;
}

} // namespace ingot
