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

/// The same for all entries of one model, and different for two folders that were typed alike.
const std::string &originOf(const Entry &entry) {
  return entry.source.empty() ? entry.model : entry.source;
}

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
    modelWidth = std::max(modelWidth, originOf(entry).size());
  }
  std::string table;
  for (Entry entry : entries) {
    std::erase_if(entry.recipe, [](char c) { return c == '\n' || c == '\r'; });
    table += concat(std::left, std::setw(nameWidth + 2), entry.name, std::right, std::setw(9),
                    describeBytes(entry.bytes), "  ", std::left, std::setw(modelWidth + 2),
                    originOf(entry), entry.recipe, entry.path.empty() ? " (unfinished)\n" : "\n");
  }
  return table;
}

/// By the first of these that fits any: an entry's name, a path, a name on the hub, or the last
/// part of a model's name.
std::vector<Entry> entriesNamed(const std::vector<Entry> &entries, const std::string &name) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const std::string word = lowerCase(name);
  // With a slash at the end of both, it does not matter whether one was typed.
  const fs::path place = weakly_canonical(fs::absolute(name, ignored), ignored) / "";
  const std::array<std::function<bool(const Entry &)>, 4> readings = {
      [&](const Entry &entry) { return lowerCase(entry.name) == word; },
      [&](const Entry &entry) {
        return !entry.source.empty() && fs::path(entry.source) / "" == place;
      },
      [&](const Entry &entry) { return entry.source.empty() && lowerCase(entry.model) == word; },
      [&](const Entry &entry) {
        return !fs::exists(name, ignored) &&
               lowerCase(entry.name.substr(0, entry.name.rfind('-'))) == word;
      }};
  std::vector<Entry> found;
  for (const auto &fits : readings)
    if (found.empty() && !name.empty())
      std::ranges::copy_if(entries, std::back_inserter(found), fits);
  for (const Entry &entry : found)
    if (!entry.model.empty() && !found[0].model.empty() &&
        lowerCase(originOf(entry)) != lowerCase(originOf(found[0])))
      fail(quote(name), " may be ", originOf(found[0]), " or ", originOf(entry),
           "; give one of those, or the name of an entry");
  return found;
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
    const std::vector<Entry> named = entriesNamed(entries, name);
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
  CLI::App &list = *app.add_subcommand("list", "Show the exports that run and serve have kept");
  const CLI::Option *asJson = list.add_flag("--json")->description("Print JSON");
  list.footer("Example:\n  ingot list --json");
  list.callback([asJson] {
    const ExportCache cache;
    const std::vector<Entry> entries = cache.entries();
    if (entries.empty())
      notify(concat(cache.root.string(), " has no exports yet"));
    std::cout << printable(*asJson ? jsonOf(entries) : tableOf(entries));
  });

  CLI::App &remove = *app.add_subcommand("remove", "Delete such exports; downloads stay");
  const auto names = std::make_shared<std::vector<std::string>>();
  remove.add_option("name", *names, "Of an entry, or of a model for all its entries");
  const CLI::Option *all = remove.add_flag("--all")->description("Remove every entry");
  remove.footer("Example:\n  ingot remove HuggingFaceTB/SmolLM2-135M-Instruct");
  remove.callback([names, all] { removeEntries(*names, !all->empty()); });
}

} // namespace ingot::tools
