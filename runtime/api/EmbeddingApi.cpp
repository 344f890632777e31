#include "runtime/api/Boundary.h"
#include "runtime/engine/Pooler.h"

using namespace ingot;
using namespace ingot::api;

IngotStatus ingot_tokenize_for_embedding(const IngotModel *model, const char *text,
                                         size_t text_size, IngotTokens **tokens) {
  return guarded([&] {
    IngotTokens *&result = required(tokens, "tokens");
    const Model &shared = *required(model, "model").shared;
    requireEmbeddings(shared.parts.shape);
    const EmbeddingSettings &settings = shared.parts.shape.embedding;
    std::vector<int32_t> ids = shared.requireTokenizer().encode(
        settings.prefix + std::string(textOf(text, text_size, "text")), {.parseSpecial = true});
    ids.insert(ids.end(), settings.suffix.begin(), settings.suffix.end());
    result = new IngotTokens{std::move(ids)};
  });
}
