// Embedding models, classifiers and rerankers, from their files through the C API.
#include "compiler/eager/Eager.h"
#include "compiler/frontend/files/JsonValue.h"
#include "runner/Api.h"
#include "runtime/text/Tokenizer.h"
#include "test/compiler/checkpoint/Scratch.h"

namespace ingot::testing {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

const fs::path Encoders = INGOT_FIXTURES "/encoders";

/// An adapter's `base` is another fixture.
CheckpointSource sourceOf(const fs::path &folder, const JsonValue &expected) {
  if (!expected["base"])
    return {folder};
  const fs::path base = Encoders.parent_path() / expected["base"].string();
  return {.path = base,
          .tokenizerPath = base.parent_path() == Encoders ? fs::path() : fixture("llama"),
          .adapterPath = folder};
}

/// An embedding, or scores before their softmax.
std::vector<float> rowOf(const Checkpoint &checkpoint, const std::vector<JsonValue> &texts) {
  std::vector<std::string> notices;
  const runner::ModelHandle model(
      openHostedModel(eager::hostModel(checkpoint, exactRecipe(), "test", notices), nullptr),
      ingot_model_close);
  const runner::Session session(*model, {.threads = 1});
  const std::string first = texts.front().string();
  const std::string second = texts.back().string();
  const std::array<IngotString, 2> pair = {
      {{first.data(), first.size()}, {second.data(), second.size()}}};
  const IngotModelInfo info = runner::infoOf(*model);
  const IngotTextOptions raw{.size = sizeof raw, .flags = INGOT_TEXT_RAW_SCORES};
  std::vector<float> row(info.label_count + info.hidden_size);
  runner::check(info.label_count == 0
                    ? ingot_embed(session.handle(), pair.data(), 1, nullptr, row.data())
                    : ingot_classify(session.handle(), pair.data(),
                                     texts.size() == 2 ? &pair[1] : nullptr, 1, &raw, row.data()));
  return row;
}

template <typename Number>
std::vector<Number> numbersOf(const JsonValue &list) {
  std::vector<Number> numbers;
  for (const JsonValue &each : list.elements())
    numbers.push_back(static_cast<Number>(each.number().value_or(NAN)));
  return numbers;
}

class Encoder : public ::testing::TestWithParam<std::string> {};

TEST_P(Encoder, EqualsItsLibrary) {
  const JsonValue expected = JsonValue::read(Encoders / GetParam() / "expected.json");
  const Checkpoint checkpoint = readCheckpoint(sourceOf(Encoders / GetParam(), expected));
  const std::vector<JsonValue> rows = expected["rows"].elements();
  ASSERT_GT(rows.size(), 1U);
  for (size_t index = 0; index < rows.size(); ++index)
    EXPECT_THAT(rowOf(checkpoint, expected["texts"].elements()[index].elements()),
                Pointwise(FloatNear(1e-4F), numbersOf<float>(rows[index])))
        << index;

  for (const JsonValue &sample : expected["tokenized"].elements()) {
    const std::string text = sample.elements()[0].string();
    const std::vector<int32_t> framed = numbersOf<int32_t>(sample.elements()[1]);
    EXPECT_EQ(Tokenizer(checkpoint.tokenizer).encode(text, {.addBos = false, .parseSpecial = true}),
              std::vector(framed.begin() + 1, framed.end() - 1))
        << text;
  }
}

std::vector<std::string> fixtureNames() {
  std::vector<std::string> names;
  for (const fs::directory_entry &folder : fs::directory_iterator(Encoders))
    if (const std::string name = folder.path().filename(); name != "gguf-bert-reranker")
      names.push_back(name);
  std::ranges::sort(names);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, Encoder, ::testing::ValuesIn(fixtureNames()), [](const auto &info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

} // namespace
} // namespace ingot::testing
