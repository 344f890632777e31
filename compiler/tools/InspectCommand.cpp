#include "compiler/format/Digests.h"
#include "compiler/format/OpList.h"
#include "compiler/tools/Commands.h"
#include "runtime/model/ModelFile.h"
#include "runtime/reply/ChatSources.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Terminal.h"

#include <iostream>
#include <nlohmann/json.hpp>

namespace ingot::tools {
namespace {

using Json = nlohmann::ordered_json;

std::optional<std::string> callFormatOf(const ModelFile &file) {
  return reply::nameOfCallFormat({file.chatTemplate(), file.toolTemplate(), file.chatConventions()},
                                 file.tokenizer());
}

Json summarize(const ModelFile &file) {
  const std::optional<std::string> callFormat = callFormatOf(file);
  const IngotManifest &manifest = file.manifest();
  Json variants = Json::array();
  for (const Variant &variant : file.variants())
    variants.push_back({{"name", variant.name}, {"features", variant.features}});
  Json pools = Json::array();
  for (const IngotPool &pool : file.pools())
    pools.push_back(
        {{"kind", pool.kind == INGOT_POOL_SLIDING ? "sliding" : "full"}, {"window", pool.window}});
  return {{"format_version", manifest.format_version},
          {"machine", machineName(manifest.machine)},
          {"variants", variants},
          {"file_bytes", manifest.file_size},
          {"weight_bytes", manifest.weights.size},
          {"weights_offset", manifest.weights.offset},
          {"vocab_size", manifest.vocab_size},
          {"hidden_size", manifest.hidden_size},
          {"context_length", manifest.context_length},
          {"logits_type", spelling(static_cast<FloatType>(manifest.logits_type))},
          {"kv_block_positions", manifest.kv_block_positions},
          {"kv_block_bytes", manifest.kv_block_bytes},
          {"pools", pools},
          {"state_bytes", manifest.state_bytes},
          {"has_tokenizer", !file.tokenizer().empty()},
          {"has_chat_template", !file.chatTemplate().empty()},
          {"has_tool_template", !file.toolTemplate().empty()},
          {"call_format", callFormat ? Json(*callFormat) : Json()},
          {"stop_ids", file.stopIds()},
          {"rank", manifest.rank},
          {"ranks", std::max(manifest.ranks, 1U)}};
}

Description descriptionOf(const ModelFile &file) {
  return parseDescription(file.description(), file.weights().size(), file.name());
}

/// What decoding one token reads of the weights: its experts, and no table that is only looked up.
uint64_t activeBytes(const ModelFile &file, const Description &description) {
  uint64_t total = 0;
  for (const TensorEntry &tensor : description.tensors) {
    const uint64_t bytes = tensor.panels * tensor.panelBytes;
    if (tensor.offset < file.weights().size() - file.manifest().lookup_bytes)
      total += tensor.chosenExperts < tensor.experts ? bytes / tensor.experts * tensor.chosenExperts
                                                     : bytes;
  }
  return total;
}

size_t guessedTokens(const ModelFile &draft) {
  return draft.logitIds().empty() ? draft.manifest().vocab_size : draft.logitIds().size();
}

Json summarizeDraft(const ModelFile &draft) {
  const Json described = toJson(descriptionOf(draft));
  return {{"family", described["family"]},
          {"recipe", described["recipe"]},
          {"weight_bytes", draft.weights().size()},
          {"guessed_tokens", guessedTokens(draft)},
          {"context_length", draft.manifest().context_length},
          {"kv_block_bytes", draft.manifest().kv_block_bytes}};
}

void printSummary(std::ostream &out, const ModelFile &file, const Description &description) {
  const IngotManifest &manifest = file.manifest();
  const auto line = [&](const char *name) -> std::ostream & {
    return out << std::left << std::setw(15) << name;
  };
  line("model") << description.family << ", " << description.stages.size() << " stages, "
                << manifest.file_size << " bytes\n";
  line("made by") << description.producer << ", format " << manifest.format_version << "\n";
  if (file.isShard())
    line("shard") << "rank " << manifest.rank << " of " << manifest.ranks << "\n";
  line("recipe") << description.recipe << "\n";
  for (const Variant &variant : file.variants())
    line("code") << variant.name << ", needs " << CLI::detail::join(variant.features, " ") << "\n";
  if (const auto &same = description.sameBits)
    line("same bits") << (same->empty() ? "none" : CLI::detail::join(*same, " ")) << "\n";
  line("vocabulary") << manifest.vocab_size << ", with "
                     << spelling(static_cast<FloatType>(manifest.logits_type)) << " logits\n";
  line("context") << manifest.context_length << " positions, of "
                  << manifest.kv_block_bytes / manifest.kv_block_positions << " bytes each\n";
  std::map<uint32_t, uint64_t> bytesByWindow;
  for (const IngotPool &pool : file.pools())
    if (pool.kind == INGOT_POOL_SLIDING)
      bytesByWindow[pool.window] += manifest.kv_block_bytes / file.pools().size();
  for (const auto [window, bytes] : bytesByWindow)
    line("window") << bytes / manifest.kv_block_positions << " of those bytes are kept for only "
                   << window << " positions\n";
  if (manifest.state_bytes != 0)
    line("state") << manifest.state_bytes << " bytes for each sequence, whatever its length\n";
  line("tokenizer") << (file.tokenizer().empty() ? "none" : "embedded") << "\n";
  line("chat template") << (file.chatTemplate().empty() ? "none" : "embedded")
                        << (file.toolTemplate().empty() ? "" : ", and one for tools") << "\n";
  line("call format") << callFormatOf(file).value_or("none; tools are refused") << "\n";
  line("stop ids") << CLI::detail::join(file.stopIds(), " ") << "\n";
  if (const ModelFile *draft = file.draft()) {
    const Description small = descriptionOf(*draft);
    line("draft") << small.family << ", " << draft->weights().size() << " bytes, guesses among "
                  << guessedTokens(*draft) << " tokens\n";
    line("draft recipe") << small.recipe << "\n";
  }

  std::map<std::string, std::pair<size_t, uint64_t>> totals;
  for (const TensorEntry &tensor : description.tensors) {
    auto &[count, bytes] = totals[describe(tensor.format)];
    ++count;
    bytes += tensor.panels * tensor.panelBytes;
  }
  for (const auto &[format, total] : totals)
    line("weights") << format << ": " << total.first
                    << (total.first == 1 ? " tensor, " : " tensors, ") << total.second
                    << " bytes\n";
  line("active") << "a token reads " << activeBytes(file, description) << " of the "
                 << manifest.weights.size << " bytes of weights\n";
}

void printOps(std::ostream &out, const std::vector<OpEntry> &ops) {
  const auto line = [&](const std::array<std::string, 6> &cells) {
    constexpr std::array Widths = {30, 22, 6, 6, 5};
    for (size_t i = 0; i < Widths.size(); ++i)
      out << std::left << std::setw(Widths[i]) << (cells[i].empty() ? "-" : cells[i]) << " ";
    out << std::right << std::setw(11) << cells.back() << "\n";
  };
  out << "\n";
  line({"op", "weights", "input", "output", "cache", "bytes"});
  for (const OpEntry &op : ops)
    line({op.name, op.weights, op.input, op.output, op.kvCache, std::to_string(op.bytes)});
}

Json jsonOf(const std::vector<OpEntry> &ops) {
  const auto orNull = [](const std::string &type) { return type.empty() ? Json() : Json(type); };
  Json json = Json::array();
  for (const OpEntry &op : ops)
    json.push_back({{"name", op.name},
                    {"weights", orNull(op.weights)},
                    {"input", orNull(op.input)},
                    {"output", op.output},
                    {"kv_cache", orNull(op.kvCache)},
                    {"bytes", op.bytes}});
  return json;
}

} // namespace

void addInspectCommand(CLI::App &app) {
  CLI::App &command = *app.add_subcommand("inspect", "Describe a .so, running none of its code");
  const CLI::Option *path = command.add_option("model", "An exported model")->required();
  const CLI::Option *asJson =
      command.add_flag("--json")->description("Print every op, tensor and stage, as JSON");
  const CLI::Option *verify =
      command.add_flag("--verify")
          ->description(
              "First read the whole file, and refuse it if it has changed since the export");
  command.footer("Example:\n  ingot inspect model.so --verify");
  command.callback([path, asJson, verify] {
    const ModelFile file(path->as<std::string>());
    const Description description = descriptionOf(file);
    if (*verify) {
      verifyDigests(file, description);
      checkInputs();
      notify(file.manifest().digests.size + file.manifest().checksum.size != 0
                 ? "the file is as it was exported"
                 : "the tensors are as they were exported; the file has no digest of the rest");
    }
    std::ostringstream out;
    if (*asJson) {
      Json json = summarize(file);
      json.update(toJson(description));
      json["active_weight_bytes"] = activeBytes(file, description);
      json["draft"] = file.draft() ? summarizeDraft(*file.draft()) : Json();
      json["ops"] = jsonOf(listOps(description));
      out << json.dump(2) << "\n";
    } else {
      printSummary(out, file, description);
      printOps(out, listOps(description));
    }
    checkInputs();
    std::cout << printable(out.str());
  });
}

} // namespace ingot::tools
