#include "runner/request/Sampling.h"

#include "runtime/support/Limits.h"

#include <random>

namespace ingot::serve {

IngotRequestOptions readSampling(Fields &fields, const IngotModel &model, uint32_t defaults) {
  const Json *seed = fields.find("seed");
  if (seed && !seed->is_number_integer())
    refuse("seed", "must be a whole number of at most 64 bits");
  IngotRequestOptions options{
      .size = sizeof options,
      .flags = fields.flag("ignore_eos") ? uint32_t{INGOT_REQUEST_IGNORE_STOP} : 0,
      .seed = seed ? seed->get<uint64_t>() : std::random_device()(),
      .presence_penalty = fields.number("presence_penalty", -2, 2).value_or(0),
      .frequency_penalty = fields.number("frequency_penalty", -2, 2).value_or(0)};
  runner::check(ingot_default_sampling(defaults, &options));
  runner::check(ingot_model_sampling(&model, &options));
  options.temperature = fields.number("temperature", 0, 2).value_or(options.temperature);
  options.top_k =
      std::max<int64_t>(fields.integer("top_k", -1, INT32_MAX).value_or(options.top_k), 0);
  options.top_p = fields.number("top_p", 0, 1).value_or(options.top_p);
  options.min_p = fields.number("min_p", 0, 1).value_or(options.min_p);
  options.repeat_penalty =
      fields.number("repetition_penalty", 0.01, 100).value_or(options.repeat_penalty);
  // To a client this means only the likeliest token, but to ingot.h it means all.
  if (options.top_p == 0)
    options.temperature = 0;
  return options;
}

std::vector<std::string> readStops(Fields &fields, const std::string &key) {
  const Json *given = fields.find(key);
  std::vector<std::string> stops;
  for (const Json &stop : given ? listOf(*given) : std::span<const Json>()) {
    if (!stop.is_string() || stops.size() == limits::MaxStopStrings ||
        stop.get_ref<const std::string &>().size() > limits::MaxStopStringBytes)
      refuse(key, "must be up to ", limits::MaxStopStrings, " strings of up to ",
             limits::MaxStopStringBytes, " bytes");
    stops.push_back(stop.get<std::string>());
  }
  std::erase(stops, "");
  return stops;
}

std::optional<uint32_t> readTokenLimit(Fields &fields, const std::string &key, int64_t least) {
  const Json *given = fields.find(key);
  if (!given)
    return std::nullopt;
  if (*given == -1 || Fields::isWithin(*given, UINT32_MAX, HUGE_VAL))
    return UINT32_MAX;
  if (!Fields::isWholeWithin(*given, least, UINT32_MAX))
    refuse(key, "must be a whole number from ", least, " on, or -1 for all that the context holds");
  return given->get<uint32_t>();
}

} // namespace ingot::serve
