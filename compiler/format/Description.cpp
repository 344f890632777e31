#include "compiler/format/Description.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include "compiler/format/OldDescriptions.h"
#include <nlohmann/json.hpp>

namespace ingot {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 3> OffsetNames = {"none", "zero_point", "float"};
constexpr std::array<std::string_view, 3> FloatNames = {
    spelling(FloatType::F32), spelling(FloatType::F16), spelling(FloatType::BF16)};

template <typename Enum>
Enum parseName(const std::array<std::string_view, 3> &names, const Json &name) {
  const auto *found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end())
    fail("unknown name ", name.dump());
  return static_cast<Enum>(found - names.begin());
}

Json toJson(const WeightFormat &format) {
  if (const auto *type = std::get_if<FloatType>(&format))
    return spelling(*type);
  const auto &quant = std::get<QuantFormat>(format);
  Json json = {{"bits", quant.bits},
               {"group_size", quant.groupSize},
               {"scale", spelling(quant.scaleType)},
               {"offset", OffsetNames.at(static_cast<size_t>(quant.offset))}};
  if (quant.levels)
    json["levels"] = quant.table();
  if (quant.subScales)
    json["sub_scales"] = {{"bits", quant.subScales->bits}, {"block", quant.subScales->blockLength}};
  if (quant.hasPowerScales)
    json["power_scales"] = true;
  return json;
}

WeightFormat parseFormat(const Json &json) {
  if (json.is_string())
    return parseName<FloatType>(FloatNames, json);
  QuantFormat quant{.bits = json.at("bits"),
                    .groupSize = json.at("group_size"),
                    .scaleType = parseName<FloatType>(FloatNames, json.at("scale")),
                    .offset = parseName<OffsetKind>(OffsetNames, json.at("offset")),
                    .hasPowerScales = json.value("power_scales", false)};
  if (json.contains("levels")) {
    const auto levels = json["levels"].get<std::vector<int8_t>>();
    if ((quant.bits != 3 && quant.bits != 4) || levels.size() != size_t{1} << quant.bits)
      fail("impossible format ", json.dump());
    std::ranges::copy(levels, quant.levels.emplace().begin());
  }
  if (json.contains("sub_scales"))
    quant.subScales = {json["sub_scales"].at("bits"), json["sub_scales"].at("block")};
  const auto isPossible = [&](const SubScales &sub) {
    return (sub.bits == 4 || sub.bits == 6 || sub.bits == 8) && quant.groupSize >= 16 &&
           sub.blockLength >= quant.groupSize && sub.blockLength % quant.groupSize == 0 &&
           SubScales::UnitLength % sub.blockLength == 0;
  };
  if (quant.bits < 2 || quant.bits > 8 || quant.groupSize < 0 ||
      (quant.hasPowerScales && (quant.subScales || quant.offset != OffsetKind::None)) ||
      (quant.subScales && !isPossible(*quant.subScales)))
    fail("impossible format ", json.dump());
  return quant;
}

Json toJson(std::optional<int64_t> layer) { return layer ? Json(*layer) : Json(); }

std::optional<int64_t> layerIn(const Json &owner) {
  const Json layer = owner.value("layer", Json());
  return layer.is_null() ? std::nullopt : std::optional(layer.get<int64_t>());
}

Json toJson(const OpEntry &op) {
  const auto orNull = [](const std::string &type) { return type.empty() ? Json() : Json(type); };
  return {{"name", op.name},     {"weights", orNull(op.weights)},  {"input", orNull(op.input)},
          {"output", op.output}, {"kv_cache", orNull(op.kvCache)}, {"bytes", op.bytes}};
}

OpEntry parseOp(const Json &json) {
  const auto type = [&](const char *key) {
    return json.at(key).is_null() ? "" : json.at(key).get<std::string>();
  };
  return {.name = json.at("name"),
          .weights = type("weights"),
          .input = type("input"),
          .output = type("output"),
          .kvCache = type("kv_cache"),
          .bytes = json.at("bytes")};
}

Json toJson(const TensorEntry &tensor) {
  // A digest is text, since many readers of JSON keep only 53 bits of a number.
  Json json = {{"name", tensor.name},
               {"ops", tensor.ops},
               {"shape", tensor.isMatrix ? Json{tensor.rows, tensor.columns}
                                         : Json::array({tensor.columns})},
               {"first_row", tensor.firstRow},
               {"first_column", tensor.firstColumn},
               {"format", toJson(tensor.format)},
               {"held_bits", tensor.heldBits},
               {"carried", tensor.carried},
               {"offset", tensor.offset},
               {"stride", tensor.stride},
               {"panels", tensor.panels},
               {"panel_bytes", tensor.panelBytes},
               {"digest", concat(std::hex, tensor.digest)},
               {"layer", toJson(tensor.layer)}};
  if (!tensor.inputScales.empty())
    json.update({{"input_scales", tensor.inputScales},
                 {"input_scales_digest", concat(std::hex, tensor.inputScalesDigest)}});
  if (tensor.experts != 0)
    json.update({{"experts", tensor.experts}, {"chosen_experts", tensor.chosenExperts}});
  return json;
}

TensorEntry parseTensor(const Json &json, uint64_t weightBytes) {
  const Json &shape = json.at("shape");
  TensorEntry tensor{.name = json.at("name"),
                     .ops = json.at("ops"),
                     .isMatrix = shape.size() == 2,
                     .rows = shape.size() == 2 ? shape.at(0).get<int64_t>() : 1,
                     .columns = shape.at(shape.size() - 1),
                     .firstRow = json.value("first_row", int64_t{0}),
                     .firstColumn = json.value("first_column", int64_t{0}),
                     .format = parseFormat(json.at("format")),
                     .carried = json.at("carried"),
                     .inputScales = json.value("input_scales", ""),
                     .inputScalesDigest =
                         std::stoull(json.value("input_scales_digest", "0"), nullptr, 16),
                     .offset = json.at("offset"),
                     .stride = json.at("stride"),
                     .panels = json.at("panels"),
                     .panelBytes = json.at("panel_bytes"),
                     .digest = std::stoull(json.at("digest").get<std::string>(), nullptr, 16),
                     .experts = json.value("experts", int64_t{0}),
                     .chosenExperts = json.value("chosen_experts", int64_t{0}),
                     .layer = layerIn(json)};
  if (tensor.experts < 0 || (tensor.experts != 0 && tensor.rows % tensor.experts != 0))
    fail("the tensor ", tensor.name, " cannot have ", tensor.experts, " experts");
  if (const auto *quant = std::get_if<QuantFormat>(&tensor.format)) {
    // An export that does not say holds its codes in nibbles or in bytes.
    tensor.heldBits = json.value("held_bits", quant->bits <= 4 ? 4U : 8U);
    if (tensor.heldBits < quant->bits || tensor.heldBits == 7 ||
        tensor.heldBits > (quant->levels ? 4 : 8))
      fail("the tensor ", tensor.name, " cannot be held in ", tensor.heldBits, " bits");
  }
  const __uint128_t end =
      __uint128_t{tensor.panels - 1} * tensor.stride + tensor.offset + tensor.panelBytes;
  if (tensor.rows < 1 || tensor.columns < 1 || tensor.panels < 1 || tensor.panelBytes < 1 ||
      (tensor.panels > 1 && tensor.stride < tensor.panelBytes) || end > weightBytes)
    fail("the tensor ", tensor.name, " does not lie within the weights");
  return tensor;
}

Json toJson(const StageEntry &stage) {
  Json results = Json::array();
  for (const ResultEntry &result : stage.results)
    results.push_back({{"label", result.label},
                       {"place", result.place},
                       {"type", result.type},
                       {"width", result.width},
                       {"head_dim", result.headDim},
                       {"offset", result.offset},
                       {"stride", result.stride}});
  Json json = {{"name", stage.name}, {"ops", stage.ops}, {"results", results}};
  if (!stage.input.empty())
    json["input"] = stage.input;
  json["layer"] = toJson(stage.layer);
  return json;
}

StageEntry parseStage(const Json &json) {
  StageEntry stage{.name = json.at("name"),
                   .ops = json.at("ops"),
                   .input = json.value("input", ""),
                   .layer = layerIn(json)};
  for (const Json &result : json.at("results"))
    stage.results.push_back({.label = result.at("label"),
                             .place = result.at("place"),
                             .type = result.at("type"),
                             .width = result.at("width"),
                             .headDim = result.at("head_dim"),
                             .offset = result.at("offset"),
                             .stride = result.at("stride")});
  return stage;
}

} // namespace

Json toJson(const Description &description) {
  Json json = {{"producer", description.producer},
               {"family", description.family},
               {"recipe", Json::parse(description.recipe)},
               {"same_bits", description.sameBits ? Json(*description.sameBits) : Json()},
               {"tensors", Json::array()},
               {"stages", Json::array()},
               {"ops", Json::array()}};
  for (const TensorEntry &tensor : description.tensors)
    json["tensors"].push_back(toJson(tensor));
  for (const StageEntry &stage : description.stages)
    json["stages"].push_back(toJson(stage));
  for (const OpEntry &op : description.ops)
    json["ops"].push_back(toJson(op));
  return json;
}

std::string serialize(const Description &description) { return toJson(description).dump(); }

Description parseDescription(std::string_view text, uint64_t weightBytes, std::string_view file) {
  try {
    const Json json = Json::parse(text, [](int depth, Json::parse_event_t, Json &) {
      if (depth > limits::MaxDescriptionDepth)
        fail("it is nested too deeply");
      return true;
    });
    Description description{.producer = json.at("producer"),
                            .family = json.at("family"),
                            .recipe = json.at("recipe").dump()};
    if (const Json same = json.value("same_bits", Json()); !same.is_null())
      description.sameBits = same.get<std::vector<std::string>>();
    for (const Json &tensor : json.at("tensors"))
      description.tensors.push_back(parseTensor(tensor, weightBytes));
    for (const Json &stage : json.at("stages"))
      description.stages.push_back(parseStage(stage));
    for (const Json &op : json.value("ops", Json::array()))
      description.ops.push_back(parseOp(op));
    if (!json.contains("ops"))
      completeOldDescription(description);
    return description;
  } catch (const std::exception &error) {
    fail(file, " has a damaged description: ", error.what());
  }
}

} // namespace ingot
