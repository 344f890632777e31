#include "runtime/model/Task.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <nlohmann/json.hpp>

namespace ingot {

using Json = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FramePiece, id, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Frames, single, pair)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NgramHash, port, multipliers, rows, boundary)

namespace {

void forEachField(auto &task, auto visit) {
  visit("purpose", task.purpose);
  visit("frames", task.frames);
  visit("pairs_as_chat", task.pairsAsChat);
  visit("adds_generation_prompt", task.addsGenerationPrompt);
  visit("prompts", task.prompts);
  visit("default_prompt", task.defaultPrompt);
  visit("lowers_case", task.lowersCase);
  visit("max_tokens", task.maxTokens);
  visit("padding_id", task.paddingId);
  visit("ngrams", task.ngrams);
  visit("pooling", task.pooling);
  visit("pools_prompt", task.poolsPrompt);
  visit("normalizes", task.normalizes);
  visit("labels", task.labels);
  visit("activation", task.activation);
}

} // namespace

Task Task::parse(std::string_view json) try {
  const Json root = Json::parse(json, [](int depth, Json::parse_event_t, Json &) {
    if (depth > limits::MaxDescriptionDepth)
      fail("it is nested too deeply");
    return true;
  });
  Task task;
  forEachField(task, [&](const char *key, auto &field) { field = root.value(key, field); });
  for (const NgramHash &hash : task.ngrams)
    if (hash.rows == 0 || hash.multipliers.size() > limits::MaxNgramLength)
      fail("a hash of n-grams has no rows, or too many tokens");
  if (root.contains("images"))
    task.images = image::settingsFromJson(root["images"]);
  return task;
} catch (const Json::exception &error) {
  fail(error.what());
}

std::string Task::serialize() const {
  Json root;
  forEachField(*this, [&](const char *key, const auto &field) { root[key] = field; });
  if (images)
    root["images"] = image::toJson(*images);
  return root.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace ingot
