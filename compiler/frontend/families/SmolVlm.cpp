// The language model of SmolVLM and Idefics3, which is Llama within another config.
#include "compiler/frontend/families/Llama.h"

namespace ingot {
namespace {

class SmolVlm final : public Llama {
  ModelConfig readConfig(ConfigJson &json) override {
    const bool tiesHead = json["tie_word_embeddings"].flag(false);
    json.enter("text_config");
    if (const JsonValue type = json["model_type"]; type.string("llama") != "llama")
      type.refuse("is ", quote(type.string()), "; only 'llama' is implemented here");
    ModelConfig config = Llama::readConfig(json);
    config.tiesHead = tiesHead;
    return config;
  }
};

} // namespace

const FamilyEntry SmolVlmFamily{{"idefics3", "smolvlm"}, "", makeFamily<SmolVlm>};

} // namespace ingot
