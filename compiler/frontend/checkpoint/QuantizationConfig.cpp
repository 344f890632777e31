#include "compiler/frontend/checkpoint/QuantizationConfig.h"

#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

constexpr std::string_view WayOut =
    ". Export the model's 16-bit checkpoint with --quantize, or a GGUF of it";

/// These quantizers leave their traces in the tensors. Others, such as BitNet's, may work on plain
/// weights at run time.
constexpr auto StoringMethods = std::to_array<std::string_view>(
    {"aqlm", "auto-round", "awq", "bitsandbytes", "compressed-tensors", "eetq", "exl2",
     "fbgemm_fp8", "fp8", "gptq", "hqq", "mlx", "mxfp4", "quanto", "torchao"});

constexpr auto CompressedFormats = std::to_array<std::string_view>(
    {"float-quantized", "int-quantized", "mixed-precision", "naive-quantized", "pack-quantized"});

constexpr auto ActivationScales = std::to_array<std::string_view>(
    {"activation_scale", "input_scale", "input_scale_ub", "input_zero_point", "k_scale",
     "k_zero_point", "kv_scale", "output_scale", "output_zero_point", "q_scale", "q_zero_point",
     "v_scale", "v_zero_point"});

/// Whether the name is that of a linear's codes, scales or the like.
bool isQuantizersTensor(std::string_view name) {
  const size_t dot = name.rfind('.');
  const std::string_view last = name.substr(dot + 1);
  const bool isOfALinear =
      name.find("_proj.") != std::string_view::npos || name.find(".c_") != std::string_view::npos;
  return last == "qweight" || last == "weight_packed" || last.ends_with("_proj_blocks") ||
         (isOfALinear && last != "weight" && last != "bias");
}

std::string methodOf(const JsonValue &settings, const JsonValue &config) {
  if (settings["quant_method"])
    return lowerCase(settings["quant_method"].string());
  if (settings["load_in_4bit"] || settings["load_in_8bit"])
    return "bitsandbytes";
  if (config["quantization"].isObject())
    return "mlx";
  return settings["w_bit"] ? "awq" : "gptq";
}

Packing readPacking(const JsonValue &settings, bool isAwq) {
  const JsonValue bits = settings.either("bits", "w_bit");
  const JsonValue group = settings.either("group_size", "q_group_size");
  Packing packing{.isAwq = isAwq,
                  .bits = static_cast<unsigned>(bits.count(32)),
                  .groupSize = group ? group.integer(-1, limits::MaxLayerWidth) : -1};
  if (packing.bits != 4 && (packing.bits != 8 || isAwq))
    bits.refuse("is ", packing.bits, "; Ingot has GPTQ of 4 and 8 bits, and AWQ of 4", WayOut);
  if (settings["is_marlin_format"].flag(false))
    settings["is_marlin_format"].refuse("is not implemented", WayOut);

  if (isAwq) {
    const JsonValue version = settings.either("version", "format");
    if (lowerCase(version.string("gemm")) != "gemm")
      version.refuse("is ", quote(version.string()), "; only AWQ's 'gemm' packing is implemented",
                     WayOut);
    return packing;
  }
  packing.version = settings.either("checkpoint_format", "format");
  const std::string version = lowerCase(packing.version.string("gptq"));
  if (version != "gptq" && version != "gptq_v2")
    packing.version.refuse("is ", quote(version), "; only 'gptq' and 'gptq_v2' are implemented",
                           WayOut);
  packing.zerosAreLessOne = version == "gptq";
  const JsonValue tools = settings["meta"]["quantizer"];
  for (const JsonValue &tool : tools.isList() ? tools.elements() : std::vector{tools})
    packing.zerosBorrow |= tool.string("").starts_with("gptqmodel");
  packing.isSymmetric = settings["sym"].flag(false);
  packing.hasActOrder = settings["desc_act"].flag(false);
  return packing;
}

void readBlock(const JsonValue &sizes, Scaling::Scheme &scheme) {
  const std::vector<JsonValue> both = sizes.elements();
  if (both.size() != 2)
    sizes.refuse("must be a list of two sizes");
  scheme.blockRows = both[0].count(limits::MaxVocabSize);
  scheme.blockColumns = both[1].count(limits::MaxLayerWidth);
}

Scaling readFp8(const JsonValue &settings) {
  const JsonValue block = settings["weight_block_size"];
  // transformers then assumes blocks of 128, and vLLM a scale for the whole or for each row.
  if (!block)
    return {{{.isFloat = true, .blockRows = 128, .blockColumns = 128},
             {.isFloat = true},
             {.isFloat = true, .blockRows = 1}}};
  Scaling::Scheme scheme{.isFloat = true};
  readBlock(block, scheme);
  return {{scheme}};
}

Scaling::Scheme readCompressedScheme(const JsonValue &weights) {
  const std::string type = lowerCase(weights["type"].string("int"));
  Scaling::Scheme scheme{.isFloat = type == "float",
                         .bits = static_cast<unsigned>(weights["num_bits"].count(32, 8)),
                         .isSymmetric = weights["symmetric"].flag(true)};
  if ((type != "int" && type != "float") || scheme.bits > 8 ||
      scheme.bits < (scheme.isFloat ? 8 : 2))
    weights.refuse("are ", quote(type), " of ", scheme.bits,
                   " bits; Ingot has compressed-tensors' int of 2 to 8, and float of 8", WayOut);

  const JsonValue size = weights["group_size"];
  const int64_t group = size ? size.integer(-1, limits::MaxLayerWidth) : 0;
  const char *implied = group == 0 ? "tensor" : "group";
  const std::string strategy = lowerCase(weights["strategy"].string(implied));
  if (strategy == "block") {
    readBlock(weights["block_structure"], scheme);
  } else if (strategy == "channel" || strategy == "group") {
    scheme.blockRows = 1;
    scheme.blockColumns = strategy == "group" ? std::max<int64_t>(group, 0) : 0;
  } else if (strategy != "tensor") {
    weights["strategy"].refuse("is ", quote(strategy), ", which is not implemented", WayOut);
  }
  return scheme;
}

/// compressed-tensors' rotations. One that it folded into the weights asks nothing of their reader.
void checkTransformsAreFolded(const JsonValue &transforms) {
  for (const std::string &key : transforms.keys())
    if (key != "config_groups")
      transforms[key].refuse("is not implemented", WayOut);
  const JsonValue groups = transforms["config_groups"];
  for (const std::string &name : groups.keys()) {
    // A trained one is kept beside the weights too, and applied again.
    if (const JsonValue isTrained = groups[name]["requires_grad"]; isTrained.flag(false))
      isTrained.refuse("is true, which is not implemented", WayOut);
    for (const JsonValue &use : groups[name]["apply"].elements())
      if (const std::string place = use["location"].string();
          place != "weight_input" && place != "weight_output")
        use["location"].refuse("is ", quote(place), ", which is not implemented", WayOut);
  }
}

Scaling readCompressedTensors(const JsonValue &settings, bool &quantizesActivations) {
  const auto checkFormat = [](const JsonValue &format, bool isOfSparsity = false) {
    const std::string name = format.string("dense");
    if (name != "dense" && (isOfSparsity || std::ranges::count(CompressedFormats, name) == 0))
      format.refuse("is ", quote(name), ", which is not implemented", WayOut);
  };
  checkFormat(settings["format"]);
  checkFormat(settings["sparsity_config"]["format"], /*isOfSparsity=*/true);

  Scaling scaling;
  quantizesActivations = static_cast<bool>(settings["kv_cache_scheme"]);
  const JsonValue groups = settings["config_groups"];
  for (const std::string &name : groups.keys()) {
    const JsonValue group = groups[name];
    checkFormat(group["format"]);
    quantizesActivations |= group["input_activations"] || group["output_activations"];
    if (group["weights"])
      scaling.schemes.push_back(readCompressedScheme(group["weights"]));
  }
  return scaling;
}

} // namespace

bool isScaleOfActivations(std::string_view name) {
  return std::ranges::count(ActivationScales, name.substr(name.rfind('.') + 1)) != 0;
}

std::optional<Quantization> readQuantization(const JsonValue &config,
                                             const std::filesystem::path &folder,
                                             const std::vector<std::string> &tensorNames,
                                             std::vector<std::string> &notices) {
  JsonValue settings = config["quantization_config"];
  for (const char *name : {"quantize_config.json", "quant_config.json"})
    if (!settings)
      settings = JsonValue::readIfPresent(folder / name);
  if (!settings && config["quantization"].isObject())
    settings = config["quantization"];
  const auto trace = std::ranges::find_if(tensorNames, isQuantizersTensor);
  if (!settings && trace != tensorNames.end())
    fail(config.origin(), ": the tensor ", quote(*trace),
         " is a quantizer's, but there is no "
         "'quantization_config' here and no quantize_config.json");
  if (!settings)
    return std::nullopt;

  const std::string method = methodOf(settings, config);
  checkTransformsAreFolded(settings["transform_config"]);
  if (trace == tensorNames.end() && std::ranges::none_of(tensorNames, isScaleOfActivations) &&
      std::ranges::find(StoringMethods, method) != StoringMethods.end()) {
    notices.push_back(concat(settings.origin(), ": ignoring the settings for ", quote(method),
                             ", as the tensors are not quantized"));
    return std::nullopt;
  }
  if (method == "gptq" || method == "awq")
    return readPacking(settings, method == "awq");
  if (method == "bitsandbytes" && settings["load_in_8bit"].flag(false))
    return Scaling{{{.blockRows = 1}}};
  if (method == "bitsandbytes")
    return FourBitBlocks();
  if (method == "mxfp4")
    return Microscaling();
  if (method != "fp8" && method != "fbgemm_fp8" && method != "compressed-tensors")
    settings["quant_method"].refuse("is ", quote(method),
                                    ", which is not implemented; Ingot has gptq, awq, fp8, "
                                    "fbgemm_fp8, mxfp4, bitsandbytes and compressed-tensors",
                                    WayOut);
  bool quantizesActivations = true;
  Scaling scaling = method == "compressed-tensors"
                        ? readCompressedTensors(settings, quantizesActivations)
                        : readFp8(settings);
  if (quantizesActivations)
    notices.push_back(concat(settings.origin(), ": taking only the weights from ", quote(method),
                             "; the recipe decides how activations and the KV cache are rounded"));
  return scaling;
}

} // namespace ingot
