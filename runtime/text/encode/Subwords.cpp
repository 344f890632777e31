#include "runtime/text/encode/Subwords.h"

#include "runtime/text/encode/BertCharacters.h"
#include "runtime/text/encode/Unicode.h"

#include <algorithm>

namespace ingot {
namespace {

/// False if some part of the word starts no token.
bool takeLongest(const TokenizerTables &tables, std::string_view word, std::vector<int32_t> &ids) {
  const std::string spaced = " " + std::string(word);
  for (std::string_view rest = spaced; !rest.empty();) {
    size_t size = std::min<size_t>(rest.size(), tables.header.longestToken);
    int32_t id = blob::NoToken;
    while (size > 0 && (id = tables.find(rest.substr(0, size))) == blob::NoToken)
      --size;
    if (id == blob::NoToken)
      return false;
    ids.push_back(id);
    rest.remove_prefix(size);
  }
  return true;
}

} // namespace

void encodeWordPieces(const TokenizerTables &tables, std::string_view text,
                      std::vector<int32_t> &ids) {
  while (!text.empty()) {
    size_t size = 0;
    size_t characters = 0;
    for (bool isPunctuation = false; size < text.size() && !isPunctuation; ++characters) {
      const unicode::Character next = unicode::firstCharacter(text.substr(size));
      isPunctuation = bert::isAmong(bert::Punctuation, next.code);
      if (isPunctuation && size > 0)
        break;
      size += next.size;
    }
    const size_t before = ids.size();
    if (characters > tables.header.longestWord || !takeLongest(tables, text.substr(0, size), ids)) {
      ids.resize(before);
      ids.push_back(tables.header.unknown);
    }
    text.remove_prefix(size);
  }
}

void encodeUnigram(const TokenizerTables &tables, std::string_view word,
                   std::vector<int32_t> &ids) {
  /// The best way to a byte of the word, by its last token. Of equal ones, the first found stays.
  struct Path {
    double score = 0;
    size_t begin = 0;
    int32_t id = blob::NoToken;
  };
  const int32_t unknown = tables.header.unknown;
  const auto after = [&](size_t at) { return at + unicode::firstCharacter(word.substr(at)).size; };
  std::vector<Path> best(word.size() + 1);
  for (size_t begin = 0; begin < word.size(); begin = after(begin)) {
    for (size_t end = after(begin);; end = after(end)) {
      int32_t id = tables.find(word.substr(begin, end - begin));
      if (id == blob::NoToken && end == after(begin))
        id = unknown;
      if (id != blob::NoToken)
        if (const double score = best[begin].score + tables.score(id);
            best[end].id == blob::NoToken || score > best[end].score)
          best[end] = {score, begin, id};
      if (end == word.size() || end - begin >= tables.header.longestToken)
        break;
    }
  }
  const size_t before = ids.size();
  for (size_t end = word.size(); end > 0; end = best[end].begin)
    if (best[end].id != unknown || ids.size() == before || ids.back() != unknown)
      ids.push_back(best[end].id);
  std::reverse(ids.begin() + static_cast<ptrdiff_t>(before), ids.end());
}

} // namespace ingot
