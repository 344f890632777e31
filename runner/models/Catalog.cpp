#include "runner/models/Catalog.h"

#include "runner/models/MemoryPlan.h"
#include "runner/request/Refusal.h"
#include "runner/request/RequestMemory.h"
#include "runtime/support/Quantities.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace ingot::serve {
namespace {

using namespace runner;

Purpose purposeOf(const IngotModelInfo &info) {
  if (info.label_count != 0)
    return Purpose::Score;
  return info.is_for_embeddings || !info.generates ? Purpose::Embed : Purpose::Generate;
}

/// In any letter case. A file knows no owner, so it takes any before its name.
bool answersTo(const ModelSource &source, std::string_view name) {
  const auto isName = [](std::string_view one, std::string_view other) {
    return lowerCase(one) == lowerCase(other);
  };
  return isName(name, source.name) ||
         std::ranges::any_of(source.aliases,
                             [&](const std::string &alias) { return isName(name, alias); }) ||
         (source.aliases.empty() && isName(name.substr(name.rfind('/') + 1), source.name));
}

[[noreturn]] void refuseName(const std::string &message) {
  throw Refusal(404, message, "model", "model_not_found");
}

} // namespace

Catalog::Catalog(std::vector<ModelSource> sources, HostOptions given) : options(std::move(given)) {
  if (options.utilization && !(*options.utilization > 0 && *options.utilization <= 1))
    fail("--memory-utilization must be above 0 and at most 1, not ", *options.utilization);
  for (ModelSource &source : sources) {
    if (std::ranges::count(all, source.name,
                           [](const Entry &entry) { return entry.source.name; }) != 0)
      fail("two models have the name ", quote(source.name),
           "; give --model-name once for each model");
    Entry &entry = all.emplace_back(Entry{.source = std::move(source)});
    entry.listing.name = entry.source.name;
    try {
      survey(entry, sources.size() == 1);
    } catch (const Error &error) {
      if (sources.size() == 1)
        throw;
      entry.failure = error.what();
    }
  }
  if (hasOne())
    return;
  planMemory(/*isOnGpu=*/false);
  planMemory(/*isOnGpu=*/true);
  for (const Entry &entry : all)
    if (!entry.failure.empty())
      note("warning: ", entry.source.name, " cannot be served: ", entry.failure);
  if (std::ranges::none_of(all, &std::string::empty, &Entry::failure))
    fail("none of the models can be served");
}

void Catalog::survey(Entry &entry, bool isAlone) const {
  std::shared_ptr<const IngotModel> model = entry.source.open();
  const IngotModelInfo info = infoOf(*model);
  if (!info.has_tokenizer)
    fail(entry.source.name, " has no tokenizer; name a tokenizer file with -z");
  if (options.common.speculate == INGOT_SPECULATE_DRAFT && !info.has_draft && isAlone)
    fail(entry.source.name,
         " has no draft model to speculate with; `ingot export --draft` adds one");
  entry.identity = info.identity;
  entry.hasEmbeddings = info.hidden_size != 0;
  entry.listing.maxTokens = info.context_length;
  entry.listing.takesImages = info.takes_images != 0;
  if (isAlone) {
    entry.source.open = [model] { return model; };
  } else {
    entry.memory.size = sizeof entry.memory;
    check(ingot_model_memory(model.get(), &entry.memory));
    entry.cacheBytes = kvBytesOf(options.common, info);
  }
  entry.listing.purpose = purposeOf(info);
}

void Catalog::planMemory(bool isOnGpu) {
  const std::optional<uint64_t> &fixedCache = options.common.kvMemory;
  const double share = options.utilization.value_or(HostOptions::DefaultUtilization);
  uint64_t budget = 0;
  std::vector<Entry *> members;
  std::vector<Demand> demands;
  for (Entry &entry : all) {
    if (!entry.failure.empty() || (entry.memory.is_on_gpu != 0) != isOnGpu)
      continue;
    budget = static_cast<uint64_t>(share * static_cast<double>(entry.memory.device_bytes));
    if (entry.memory.context_bytes == 0)
      entry.cacheBytes = 0;
    // As for a server of one model, --kv-memory alone may take all that there is.
    if (const uint64_t most =
            fixedCache && !options.utilization ? entry.memory.device_bytes : budget;
        entry.bytes() >= most) {
      entry.failure =
          concat("it takes ", describeBytes(entry.bytes()), ", and the models may have ",
                 describeBytes(most), " (see --memory-utilization and --kv-memory)");
      entry.listing = {entry.source.name};
      continue;
    }
    members.push_back(&entry);
    demands.push_back(
        {entry.memory.model_bytes, entry.memory.context_bytes, entry.listing.maxTokens});
  }
  // Under `ulimit -v` a file counts twice, since it is mapped twice, and requests take a third.
  budgets[isOnGpu] = isOnGpu ? budget : std::min(budget, ProcessMemory::now().room() / 4);
  const std::vector<uint64_t> sizes = planCaches(demands, budget, budgets[isOnGpu]);
  for (size_t index = 0; index < members.size(); ++index) {
    Entry &entry = *members[index];
    if (!fixedCache)
      entry.cacheBytes = sizes[index];
    if (entry.cacheBytes < entry.memory.context_bytes)
      entry.listing.maxTokens = 0;
  }
}

bool Catalog::takesImages() const {
  return std::ranges::any_of(all, [](const Entry &entry) { return entry.listing.takesImages; });
}

std::string Catalog::names() const {
  return listed(all, [](const Entry &entry) { return "'" + entry.source.name + "'"; });
}

void Catalog::checkOnlyName(std::string_view name, Purpose purpose) const {
  const ModelSource &source = all[0].source;
  if (name.empty() || name == source.name)
    return;
  if (source.insistsOnName)
    refuseName(concat("there is no model ", quote(name), ", only ", names()));
  // Any model can answer a chat, but the vectors of two models cannot be compared, and nothing in
  // them shows that. For one that has none, the engine's refusal is the useful one.
  if (purpose == Purpose::Embed && all[0].hasEmbeddings && !answersTo(source, name) &&
      !answersTo(source, name.substr(name.rfind('/') + 1)))
    refuseName(concat("the vectors of ", quote(name), " were asked for, but this server has only ",
                      names(), "; ask for that, or give it the other name with --model-name"));
}

size_t Catalog::find(std::string_view name, Purpose purpose) const {
  if (name.find_first_not_of(' ') == std::string_view::npos)
    name = "";
  if (hasOne()) {
    checkOnlyName(name, purpose);
    return 0;
  }
  std::vector<size_t> found;
  for (size_t index = 0; index < all.size(); ++index) {
    if (all[index].source.name == name)
      return index;
    // A file that cannot be used may have been the one for this purpose.
    if (name.empty() ? all[index].listing.purpose.value_or(purpose) == purpose
                     : answersTo(all[index].source, name))
      found.push_back(index);
  }
  if (found.size() == 1)
    return found[0];
  if (name.empty())
    throw Refusal(400, "`model` is required; this server has " + names(), "model");
  refuseName(concat("there is no model ", quote(name), "; this server has ", names()));
}

} // namespace ingot::serve
