#include "compiler/frontend/towers/Processor.h"

#include "runtime/support/Text.h"

#include <algorithm>

namespace ingot {
namespace {

/// One number stands for all three colours.
std::array<float, 3> colours(const JsonValue &value, std::array<float, 3> fallback) {
  if (!value)
    return fallback;
  const std::vector<JsonValue> given = value.isList() ? value.elements() : std::vector{value};
  for (size_t colour = 0; colour < fallback.size(); ++colour) {
    const bool fits = given.size() == 1 || given.size() == fallback.size();
    if (!fits || !given[colour % given.size()].number())
      value.refuse("must be a number for each of red, green and blue");
    fallback[colour] = static_cast<float>(*given[colour % given.size()].number());
  }
  return fallback;
}

} // namespace

std::optional<ProcessorJson> ProcessorJson::find(const std::filesystem::path &folder) {
  ProcessorJson processor;
  processor.outer = JsonValue::readIfPresent(folder / "processor_config.json");
  // transformers 5 saves one within the other, and looks there first.
  processor.json = processor.outer["image_processor"];
  if (!processor.json)
    processor.json = JsonValue::readIfPresent(folder / "preprocessor_config.json");
  return processor.json ? std::optional(processor) : std::nullopt;
}

JsonValue ProcessorJson::operator[](std::string_view key) {
  readKeys.emplace(key);
  return json[key];
}

void ProcessorJson::expectClass(std::initializer_list<std::string_view> names) {
  const JsonValue given = json["image_processor_type"];
  if (given && std::ranges::none_of(names, [&](std::string_view name) {
        return given.string().starts_with(concat(name, "ImageProcessor"));
      }))
    given.refuse("is ", quote(given.string()), ", which is not implemented for this model");
}

void ProcessorJson::expect(const JsonValue &value, int64_t implied, int64_t fallback) {
  if (const int64_t given = value.count(INT32_MAX, fallback); given != implied)
    value.refuse("is ", given, value ? "" : " by default", ", but the model's config implies ",
                 implied);
}

void ProcessorJson::readPixels(image::Settings &settings, bool normalizes,
                               std::array<float, 3> mean, std::array<float, 3> deviation) {
  // By Pillow's numbers, from 1 on.
  constexpr std::array Filters = {image::Filter::Lanczos, image::Filter::Bilinear,
                                  image::Filter::Bicubic};
  if (const JsonValue filter = json["resample"]) {
    const int64_t number = filter.integer(0, INT32_MAX);
    if (number < 1 || number > std::ssize(Filters))
      filter.refuse("is ", number, "; Ingot has 1 (Lanczos), 2 (bilinear) and 3 (bicubic)");
    settings.filter = Filters[number - 1];
  }
  if (!readKeys.contains("do_resize") && !(*this)["do_resize"].flag(true))
    json["do_resize"].refuse("is false, which is not implemented for this model");

  const double levels =
      (*this)["do_rescale"].flag(true) ? 1 / json["rescale_factor"].positive(1.0 / 255) : 1;
  normalizes = (*this)["do_normalize"].flag(normalizes);
  mean = colours(json["image_mean"], mean);
  deviation = colours(json["image_std"], deviation);
  if (normalizes && std::ranges::count(deviation, 0) != 0)
    json["image_std"].refuse("must not be 0");
  for (size_t colour = 0; colour < mean.size(); ++colour) {
    settings.mean[colour] = static_cast<float>(normalizes ? mean[colour] * levels : 0);
    settings.deviation[colour] =
        static_cast<float>(normalizes ? deviation[colour] * levels : levels);
  }
}

void ProcessorJson::refuseUnread() const {
  // Every image becomes RGB, and padding is masked out again.
  for (const std::string &key : json.keys())
    if (key.starts_with("do_") && key != "do_convert_rgb" && key != "do_pad" &&
        !readKeys.contains(key) && json[key].flag(false))
      json[key].refuse("is not implemented");
  if (const JsonValue code = json["auto_map"])
    code.refuse("names a processor with code of its own, which Ingot does not run");
}

} // namespace ingot
