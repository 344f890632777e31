#include "compiler/diff/TaskCost.h"

#include "compiler/diff/Logits.h"
#include "runtime/engine/Engine.h"

#include <numeric>

namespace ingot::diff {
namespace {

/// Empty if it is not finite.
std::vector<float> resultOf(Engine &engine, const TextInput &input, uint32_t flags, size_t width) {
  engine.submit(input, {.flags = flags | INGOT_REQUEST_NO_REUSE});
  IngotEvent event{};
  for (; event.kind != INGOT_EVENT_FINISHED; event = engine.nextEvent())
    engine.step();
  const float *values = event.scores ? event.scores : event.hidden;
  return values ? std::vector(values, values + width) : std::vector<float>();
}

} // namespace

double cosineOf(std::span<const float> a, std::span<const float> b) {
  const auto dot = [](std::span<const float> x, std::span<const float> y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0, std::plus(),
                              [](double first, double second) { return first * second; });
  };
  const double lengths = std::sqrt(dot(a, a) * dot(b, b));
  return lengths > 0 ? dot(a, b) / lengths : static_cast<double>(std::ranges::equal(a, b));
}

TaskCostReport measureTaskCost(std::unique_ptr<Backend> exported,
                               std::unique_ptr<Backend> reference,
                               std::span<const TextInput> inputs) {
  const ModelShape shape = exported->shape();
  TaskCostReport report{.hasScores = shape.task.purpose == Task::Purpose::Classify,
                        .texts = std::ssize(inputs)};
  const uint32_t flags = report.hasScores ? INGOT_REQUEST_CLASSIFY | INGOT_REQUEST_RAW_SCORES
                                          : uint32_t{INGOT_REQUEST_EMBED};
  report.width = shape.outputs[requirePooledPort(shape, flags)].width;
  Engine own(std::move(exported), {}, {});
  Engine exact(std::move(reference), {}, {});
  for (int64_t text = 0; text < report.texts; ++text) {
    const std::vector<float> got = resultOf(own, inputs[text], flags, report.width);
    const std::vector<float> want = resultOf(exact, inputs[text], flags, report.width);
    if (got.empty() || want.empty()) {
      report.nonFiniteText = text;
      break;
    }
    const double cosine = cosineOf(got, want);
    report.meanCosine += cosine / report.texts;
    report.lowestCosine = std::min(report.lowestCosine, cosine);
    report.agreements += likeliest(got) == likeliest(want);
    for (size_t i = 0; i < got.size(); ++i) {
      report.largestDifference =
          std::max<double>(report.largestDifference, std::abs(got[i] - want[i]));
      report.lowestScore = std::min<double>(report.lowestScore, want[i]);
      report.highestScore = std::max<double>(report.highestScore, want[i]);
    }
  }
  return report;
}

std::vector<TextInput> frameTexts(const ModelShape &shape, std::string_view tokenizer,
                                  std::string_view chatTemplate,
                                  std::span<const std::string> texts) {
  const TextFramer framer(shape, Tokenizer(tokenizer), chatTemplate);
  const bool takesPairs = shape.widthOf(names::Scores) == 1 &&
                          (shape.task.pairsAsChat || !shape.task.frames.pair.empty());
  std::vector<TextInput> inputs;
  for (const std::string &text : texts) {
    TextInput input = takesPairs ? framer.frame(texts.front(), text, {.truncates = true})
                                 : framer.frame(text, std::nullopt, {.truncates = true});
    if (input.ids.size() > input.unpooled)
      inputs.push_back(std::move(input));
  }
  return inputs;
}

} // namespace ingot::diff
