#include "compiler/format/Description.h"
#include "compiler/format/Digests.h"
#include "compiler/tools/CachedExports.h"
#include "runtime/model/ModelFile.h"
#include "runtime/reply/ChatSources.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Terminal.h"

#include "runtime/engine/Pooler.h"
#include "runtime/support/Text.h"
#include <iostream>
#include <nlohmann/json.hpp>

namespace ingot::tools {
namespace {

using Json = nlohmann::ordered_json;

std::optional<std::string> callFormatOf(const ModelFile &file) {
  return reply::nameOfCallFormat({file.chatTemplate(), file.toolTemplate(), file.chatConventions()},
                                 file.tokenizer());
}

std::string elementOf(const IngotPort &port) {
  return std::string(port.element == INGOT_I32 ? "int32"
                                               : spelling(static_cast<FloatType>(port.element)));
}

Json summarizeEntries(const ModelFile &file) {
  Json entries = Json::array();
  for (const Entry &entry : file.entries()) {
    Json ports = Json::array();
    for (const IngotPort &port : entry.ports)
      ports.push_back({{"name", port.name},
                       {"direction", isInput(port) ? "input" : "output"},
                       {"element", elementOf(port)},
                       {"width", port.width},
                       {"rows", (port.flags & INGOT_PORT_WANTED_ROWS) != 0 ? "wanted" : "all"}});
    entries.push_back({{"name", entry.name()},
                       {"takes_whole_texts", entry.header.takes_whole_texts != 0},
                       {"ports", ports}});
  }
  return entries;
}

Json summarize(const ModelFile &file) {
  const std::optional<std::string> callFormat = callFormatOf(file);
  const IngotModelManifest &manifest = file.manifest();
  const IngotEntry &main = file.main().header;
  const IngotPort *logits = file.main().findPort(names::Logits);
  Json variants = Json::array();
  for (const Variant &variant : file.variants())
    variants.push_back({{"name", variant.name}, {"features", variant.features}});
  Json pools = Json::array();
  for (const IngotPool &pool : file.main().pools)
    pools.push_back(
        {{"kind", pool.kind == INGOT_POOL_SLIDING ? "sliding" : "full"}, {"window", pool.window}});
  return {{"format_version", manifest.format_version},
          {"machine", machineName(manifest.machine)},
          {"variants", variants},
          {"file_bytes", manifest.file_size},
          {"weight_bytes", main.weights.size},
          {"weights_offset", main.weights.offset},
          {"vocab_size", main.vocab_size},
          {"hidden_size", embeddingSizeOf(shapeOf(file.main(), file.task()))},
          {"context_length", main.context_length},
          {"logits_type", logits ? Json(elementOf(*logits)) : Json()},
          {"kv_block_positions", main.kv_block_positions},
          {"kv_block_bytes", main.kv_block_bytes},
          {"pools", pools},
          {"state_bytes", main.state_bytes},
          {"has_tokenizer", !file.tokenizer().empty()},
          {"has_chat_template", !file.chatTemplate().empty()},
          {"has_tool_template", !file.toolTemplate().empty()},
          {"call_format", callFormat ? Json(*callFormat) : Json()},
          {"stop_ids", file.stopIds()},
          {"rank", manifest.rank},
          {"ranks", std::max(manifest.ranks, 1U)},
          {"entries", summarizeEntries(file)},
          {"task", Json::parse(file.task().serialize())}};
}

Description descriptionOf(const Entry &entry, const ModelFile &file) {
  return parseDescription(entry.description, entry.weights.size(), file.name());
}

/// What decoding one token reads of the weights: its experts, and no table that is only looked up.
uint64_t activeBytes(const Entry &entry, const Description &description) {
  uint64_t total = 0;
  for (const TensorEntry &tensor : description.tensors) {
    const uint64_t bytes = tensor.panels * tensor.panelBytes;
    if (tensor.offset < entry.weights.size() - entry.header.lookup_bytes)
      total += tensor.chosenExperts < tensor.experts ? bytes / tensor.experts * tensor.chosenExperts
                                                     : bytes;
  }
  return total;
}

Json summarizeDraft(const Entry &draft, const ModelFile &file) {
  const Json described = toJson(descriptionOf(draft, file));
  return {{"family", described["family"]},
          {"recipe", described["recipe"]},
          {"weight_bytes", draft.weights.size()},
          {"guessed_tokens", draft.ports.front().width},
          {"context_length", draft.header.context_length},
          {"kv_block_bytes", draft.header.kv_block_bytes}};
}

std::ostream &line(std::ostream &out, const char *name) {
  return out << std::left << std::setw(15) << name;
}

void printEntries(std::ostream &out, const ModelFile &file) {
  for (const Entry &entry : file.entries()) {
    line(out, "entry") << entry.name() << " takes tokens";
    for (const IngotPort &port : entry.ports)
      if (isInput(port))
        out << ", " << port.name;
    out << "; gives";
    for (const IngotPort &port : entry.ports)
      if (!isInput(port))
        out << (&port == entry.ports.data() ? " " : ", ") << port.name << " of " << port.width;
    out << "\n";
  }
}

void printCache(std::ostream &out, const Entry &entry) {
  const IngotEntry &header = entry.header;
  line(out, "context") << header.context_length << " positions";
  if (header.takes_whole_texts == 0)
    out << ", of " << header.kv_block_bytes / header.kv_block_positions << " bytes each";
  out << "\n";
  std::map<uint32_t, uint64_t> bytesByWindow;
  for (const IngotPool &pool : entry.pools)
    if (pool.kind == INGOT_POOL_SLIDING)
      bytesByWindow[pool.window] += header.kv_block_bytes / entry.pools.size();
  for (const auto [window, bytes] : bytesByWindow)
    line(out, "window") << bytes / header.kv_block_positions << " of those bytes are kept for only "
                        << window << " positions\n";
  if (header.state_bytes != 0)
    line(out, "state") << header.state_bytes << " bytes for each sequence, whatever its length\n";
}

void printTask(std::ostream &out, const Task &task) {
  if (const std::optional<image::Settings> &images = task.images)
    line(out, "images") << "up to " << images->mostTokens() << " tokens for a view, each of "
                        << images->tokenSide() << " x " << images->tokenSide() << " pixels\n";
  if (!task.labels.empty())
    line(out, "labels") << listed(task.labels) << "\n";
  for (const auto &[name, text] : task.prompts)
    line(out, "prompt") << name << ": " << quote(text) << "\n";
  if (task.maxTokens != 0)
    line(out, "truncation") << "texts are cut to " << task.maxTokens << " tokens\n";
}

void printChat(std::ostream &out, const ModelFile &file) {
  line(out, "chat template") << (file.chatTemplate().empty() ? "none" : "embedded")
                             << (file.toolTemplate().empty() ? "" : ", and one for tools") << "\n";
  line(out, "call format") << callFormatOf(file).value_or("none; tools are refused") << "\n";
  line(out, "stop ids") << CLI::detail::join(file.stopIds(), " ") << "\n";
}

void printSummary(std::ostream &out, const ModelFile &file, const Description &description) {
  const IngotModelManifest &manifest = file.manifest();
  const Entry &main = file.main();
  line(out, "model") << description.family << ", " << description.stages.size() << " stages, "
                     << manifest.file_size << " bytes\n";
  line(out, "made by") << description.producer << ", format " << manifest.format_version << "\n";
  if (file.isShard())
    line(out, "shard") << "rank " << manifest.rank << " of " << manifest.ranks << "\n";
  line(out, "recipe") << description.recipe << "\n";
  for (const Variant &variant : file.variants())
    line(out, "code") << variant.name << ", needs " << CLI::detail::join(variant.features, " ")
                      << "\n";
  if (const auto &same = description.sameBits)
    line(out, "same bits") << (same->empty() ? "none" : CLI::detail::join(*same, " ")) << "\n";
  const IngotPort *logits = main.findPort(names::Logits);
  line(out, "vocabulary") << main.header.vocab_size
                          << (logits ? concat(", with ", elementOf(*logits), " logits") : "")
                          << "\n";
  printCache(out, main);
  line(out, "tokenizer") << (file.tokenizer().empty() ? "none" : "embedded") << "\n";
  if (logits)
    printChat(out, file);
  printTask(out, file.task());
  if (const Entry *draft = file.findEntry(names::Draft)) {
    const Description small = descriptionOf(*draft, file);
    line(out, "draft") << small.family << ", " << draft->weights.size() << " bytes, guesses among "
                       << draft->ports.front().width << " tokens\n";
    line(out, "draft recipe") << small.recipe << "\n";
  }
  if (const Entry *own = file.findEntry(names::Guess))
    line(out, "own drafter") << "guesses among " << own->ports.front().width << " tokens\n";
  if (const Entry *projector = file.findEntry(names::Projector))
    line(out, "tower") << projector->weights.size() << " bytes, by "
                       << descriptionOf(*projector, file).recipe << "\n";
  std::map<std::string, std::pair<size_t, uint64_t>> totals;
  for (const TensorEntry &tensor : description.tensors) {
    auto &[count, bytes] = totals[describe(tensor.format)];
    ++count;
    bytes += tensor.panels * tensor.panelBytes;
  }
  for (const auto &[format, total] : totals)
    line(out, "weights") << format << ": " << total.first
                         << (total.first == 1 ? " tensor, " : " tensors, ") << total.second
                         << " bytes\n";
  line(out, "active") << "a token reads " << activeBytes(main, description) << " of the "
                      << main.weights.size() << " bytes of weights\n";
  printEntries(out, file);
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

} // namespace

void addInspectCommand(CLI::App &app) {
  CLI::App &command = *app.add_subcommand("inspect", "Describe a .so, running none of its code");
  const CLI::Option *path =
      command.add_option("model", "A .so, or a name that `ingot list` shows")->required();
  const CLI::Option *asJson =
      command.add_flag("--json")->description("Print every op, tensor and stage, as JSON");
  const CLI::Option *verify =
      command.add_flag("--verify")
          ->description(
              "First read the whole file, and refuse it if it has changed since the export");
  command.footer("Example:\n  ingot inspect model.so --verify");
  command.callback([path, asJson, verify] {
    const ModelFile file(findExport(path->as<std::string>()));
    const Description description = descriptionOf(file.main(), file);
    if (*verify) {
      verifyDigests(file, file.main(), description);
      checkInputs();
      notify(file.manifest().digests.size + file.checksum().size != 0
                 ? "the file is as it was exported"
                 : "the tensors are as they were exported; the file has no digest of the rest");
    }
    std::ostringstream out;
    if (*asJson) {
      Json json = summarize(file);
      json.update(toJson(description));
      json["active_weight_bytes"] = activeBytes(file.main(), description);
      const Entry *draft = file.findEntry(names::Draft);
      json["draft"] = draft ? summarizeDraft(*draft, file) : Json();
      out << json.dump(2) << "\n";
    } else {
      printSummary(out, file, description);
      printOps(out, description.ops);
    }
    checkInputs();
    std::cout << printable(out.str());
  });
}

} // namespace ingot::tools
