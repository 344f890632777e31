#include "compiler/tools/CachedExports.h"

#include "compiler/format/Digests.h"
#include "compiler/frontend/hub/ExportCache.h"
#include "compiler/frontend/hub/Fingerprint.h"
#include "compiler/frontend/hub/Hub.h"
#include "compiler/frontend/hub/HubName.h"
#include "runtime/support/ProgressLine.h"
#include "runtime/support/Text.h"

namespace ingot::tools {
namespace {

namespace fs = std::filesystem;
using Entry = ExportCache::Entry;

constexpr const char *DefaultRecipe = "default";

/// Of those that are finished and fit, one of the default recipe, and of those the newest.
const Entry *likeliest(const std::vector<Entry> &entries,
                       const std::function<bool(const Entry &)> &fits) {
  const auto rank = [](const Entry &entry) {
    return std::pair(entry.recipe == DefaultRecipe, entry.written);
  };
  const Entry *best = nullptr;
  for (const Entry &entry : entries)
    if (!entry.path.empty() && fits(entry) && (!best || rank(entry) > rank(*best)))
      best = &entry;
  return best;
}

std::string finishedPathOf(const Entry &entry) {
  if (entry.path.empty())
    fail(entry.name, " is unfinished; `ingot pull ", entry.checkpoint(),
         "` with the same flags goes on with it");
  return entry.path;
}

[[noreturn]] void refuseToChoose(const std::string &name, const std::vector<Entry> &named) {
  fail("the cache has no export of ", quote(name),
       " with just these flags; name one of its entries: ", listed(named, &Entry::name));
}

std::string exportIntoCache(ExportFlags &flags) {
  const fs::path name = fs::path(flags.model.name()).lexically_normal();
  const ProgressLine progress(
      "exporting " + (name.has_filename() ? name : name.parent_path()).filename().string());
  const uint64_t key = digestOf(flags.fingerprint() + fingerprintOfFile("/proc/self/exe"));
  const std::string recipe =
      CLI::detail::trim_copy(flags.recipe.dtype + " " + flags.recipe.quantize);
  const ExportCache::Origin origin{.model = flags.model.name(),
                                   .recipe = recipe.empty() ? DefaultRecipe : recipe,
                                   .settings = concat(digestOf(flags.settings())),
                                   .isPlain = flags.model.isPlain()};
  return ExportCache().obtain(origin, key, [&](const fs::path &output) {
    flags.output = output;
    flags.run();
  });
}

} // namespace

FoundExport findOrExport(ExportFlags flags, bool hasFlags) {
  const std::string typed = flags.model.name();
  if (typed.ends_with(".so"))
    return {.path = typed, .isCached = false, .isNamedItself = true};
  if (std::error_code unknown; typed.empty() || fs::exists(typed, unknown) || unknown)
    return {exportIntoCache(flags)};
  flags.model.rename(withoutHubAddress(typed));
  std::vector<Entry> named =
      isOnDisk(typed) ? std::vector<Entry>() : ExportCache().entriesNamed(typed);
  // A folder of the same name does not take the place of an alias.
  if (isAlias(typed))
    std::erase_if(named, [&](const Entry &entry) {
      return !entry.source.empty() || lowerCase(entry.model) != lowerCase(typed);
    });
  if (named.empty())
    return {exportIntoCache(flags)};
  if (lowerCase(named[0].name) == lowerCase(typed))
    return {.path = finishedPathOf(named[0]), .isNamedItself = true};

  // While the checkpoint is there it decides, since it may have changed.
  const Entry &known =
      *std::ranges::max_element(named, {}, [](const Entry &entry) { return !entry.model.empty(); });
  if (known.model.empty() || !isOnDisk(known.checkpoint())) {
    const std::string settings = concat(digestOf(flags.settings()));
    if (const Entry *entry =
            likeliest(named, [&](const Entry &each) { return each.settings == settings; }))
      return {entry->path};
    if (const Entry *entry = hasFlags ? nullptr : likeliest(named, &Entry::isPlain)) {
      notify(concat("the checkpoint is gone; taking its export ", entry->name));
      return {entry->path};
    }
    if (known.model.empty() || !known.source.empty())
      refuseToChoose(typed, named);
  }
  flags.model.rename(known.checkpoint());
  return {exportIntoCache(flags)};
}

std::string findExport(const std::string &name) {
  const std::vector<Entry> named =
      name.ends_with(".so") ? std::vector<Entry>() : ExportCache().entriesNamed(name);
  if (named.size() < 2)
    return named.empty() ? name : finishedPathOf(named[0]);
  const Entry *entry = likeliest(named, &Entry::isPlain);
  if (!entry)
    refuseToChoose(name, named);
  notify(concat("of the ", named.size(), " exports of ", quote(name), ", this is ", entry->name));
  return entry->path;
}

std::vector<serve::ModelFileToServe> allCachedExports() {
  std::vector<Entry> entries = ExportCache().entries();
  std::erase_if(entries, [](const Entry &entry) { return entry.path.empty(); });
  std::vector<serve::ModelFileToServe> files;
  for (const Entry &entry : entries) {
    const auto isNamesake = [&](const Entry &other) {
      return lowerCase(other.shortName()) == lowerCase(entry.shortName());
    };
    const auto isOfSameModel = [&](const Entry &other) {
      return other.checkpoint() == entry.checkpoint();
    };
    const bool standsForModel = std::ranges::count_if(entries, isOfSameModel) == 1 ||
                                likeliest(entries, [&](const Entry &other) {
                                  return isOfSameModel(other) && other.isPlain;
                                }) == &entry;
    const bool hasOwnName = std::ranges::all_of(
        entries, [&](const Entry &other) { return !isNamesake(other) || isOfSameModel(other); });
    serve::ModelFileToServe &file = files.emplace_back(serve::ModelFileToServe{
        entry.path, standsForModel && hasOwnName ? entry.shortName() : entry.name, {entry.name}});
    if (standsForModel)
      file.aliases.push_back(entry.checkpoint());
  }
  return files;
}

} // namespace ingot::tools
