#include "compiler/diff/Texts.h"

#include "runtime/text/Tokenizer.h"

namespace ingot::diff {
namespace {

/// Unlike a reply, it shows control tokens.
class Speller {
public:
  explicit Speller(std::string_view blob) {
    if (!blob.empty())
      decoder.emplace(tokenizer.emplace(blob));
  }

  std::string operator()(std::span<const int32_t> ids) {
    std::string text;
    for (const int32_t id : ids) {
      if (!tokenizer || !decoder)
        text += std::to_string(id) + " ";
      else if (tokenizer->isControl(id))
        text += tokenizer->piece(id);
      else
        text += decoder->push(id);
    }
    return text;
  }

private:
  std::optional<Tokenizer> tokenizer;
  std::optional<StreamDecoder> decoder;
};

} // namespace

Texts spellTexts(std::string_view tokenizer, std::span<const int32_t> tokens,
                 const CostReport &cost) {
  Texts texts;
  Speller spell(tokenizer);
  for (const int32_t &id : tokens)
    texts.pieces.push_back(spell({&id, 1}));
  const size_t shared = cost.firstDivergence.value_or(cost.exportedText.size());
  texts.shared = spell(std::span(cost.exportedText).first(shared));
  texts.reference = Speller(spell)(std::span(cost.referenceText).subspan(shared));
  texts.exported = spell(std::span(cost.exportedText).subspan(shared));
  return texts;
}

} // namespace ingot::diff
