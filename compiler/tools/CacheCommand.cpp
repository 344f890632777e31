// `ingot list` and `ingot remove`.
#include "compiler/frontend/hub/ExportCache.h"
#include "compiler/tools/Commands.h"
#include "runtime/support/Quantities.h"
#include "runtime/support/Spelling.h"
#include "runtime/support/Terminal.h"
#include "runtime/support/Text.h"

#include <nlohmann/json.hpp>
#include <set>

namespace ingot::tools {
namespace {

using Entry = ExportCache::Entry;

std::string jsonOf(const std::vector<Entry> &entries) {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const Entry &entry : entries)
    list.push_back({{"name", entry.name},
                    {"model", entry.model},
                    {"source", entry.source.empty() ? Json() : Json(entry.source)},
                    {"recipe", entry.recipe},
                    {"bytes", entry.bytes},
                    {"path", entry.path.empty() ? Json() : Json(entry.path.string())}});
  return list.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string tableOf(const std::vector<Entry> &entries) {
  size_t nameWidth = 0;
  size_t modelWidth = 0;
  for (const Entry &entry : entries) {
    nameWidth = std::max(nameWidth, entry.name.size());
    modelWidth = std::max(modelWidth, entry.checkpoint().size());
  }
  std::string table;
  for (Entry entry : entries) {
    std::erase_if(entry.recipe, [](char c) { return c == '\n' || c == '\r'; });
    table +=
        concat(std::left, std::setw(nameWidth + 2), entry.name, std::right, std::setw(9),
               describeBytes(entry.bytes), "  ", std::left, std::setw(modelWidth + 2),
               entry.checkpoint(), entry.recipe, entry.path.empty() ? " (unfinished)\n" : "\n");
  }
  return table;
}

void removeEntries(const std::vector<std::string> &names, bool removesAll) {
  if (names.empty() != removesAll)
    fail("name what to remove, as `ingot list` shows it, or else give --all");
  const ExportCache cache;
  const std::vector<Entry> entries = cache.entries();
  std::vector<std::string> known;
  for (const Entry &entry : entries)
    known.insert(known.end(), {entry.name, entry.model});
  std::set<std::string> chosen;
  for (const std::string &name : names) {
    const std::vector<Entry> named = cache.entriesNamed(name);
    std::erase(known, name); // As typed in another folder, it is no help.
    if (named.empty())
      fail(cache.root.string(), " has no export of ", quote(name), suggestion(name, known));
    for (const Entry &entry : named)
      chosen.insert(entry.name);
  }
  for (const Entry &entry : entries) {
    if (removesAll || chosen.contains(entry.name)) {
      cache.remove(entry);
      tell(concat("removed ", entry.name, ", ", describeBytes(entry.bytes)));
    }
  }
}

} // namespace

void addCacheCommands(CLI::App &app) {
  CLI::App &list =
      *app.add_subcommand("list", "Show the exports that run and serve have kept")->alias("ls");
  const CLI::Option *asJson = list.add_flag("--json")->description("Print JSON");
  list.footer("Example:\n  ingot list --json");
  list.callback([asJson] {
    const ExportCache cache;
    const std::vector<Entry> entries = cache.entries();
    if (entries.empty())
      notify(concat(cache.root.string(), " has no exports yet"));
    std::cout << printable(*asJson ? jsonOf(entries) : tableOf(entries));
  });

  CLI::App &remove =
      *app.add_subcommand("remove", "Delete such exports; downloads stay")->alias("rm");
  const auto names = std::make_shared<std::vector<std::string>>();
  remove.add_option("name", *names, "Of an entry, or of a model for all its entries");
  const CLI::Option *all = remove.add_flag("--all")->description("Remove every entry");
  remove.footer("Example:\n  ingot remove HuggingFaceTB/SmolLM2-135M-Instruct");
  remove.callback([names, all] { removeEntries(*names, !all->empty()); });
}

} // namespace ingot::tools
