#include "compiler/frontend/hub/Repository.h"

#include "compiler/frontend/checkpoint/FileChoice.h"
#include "compiler/frontend/files/ByteReader.h"
#include "compiler/frontend/files/JsonValue.h"
#include "compiler/frontend/hub/Blob.h"
#include "compiler/frontend/hub/Denial.h"
#include "compiler/frontend/hub/FileLock.h"
#include "runtime/support/Limits.h"
#include "runtime/support/ProgressLine.h"
#include "runtime/support/Quantities.h"
#include "runtime/support/Terminal.h"

#include <algorithm>
#include <fstream>
#include <unistd.h>

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// From this size on, a download is announced.
constexpr uint64_t LargeBytes = 50'000'000;

/// Skips a write that would change nothing, and gives up on one that fails: the cache may be
/// read-only, and all that is lost is a question to the hub on the next run.
void note(const fs::path &path, const std::string &text) {
  std::error_code error;
  if (exists(path, error) && readTextFile(path) == text)
    return;
  create_directories(path.parent_path(), error);
  const fs::path temporary = concat(path.string(), ".", getpid(), ".tmp");
  if (std::ofstream(temporary, std::ios::binary) << text << std::flush)
    fs::rename(temporary, path, error);
  fs::remove(temporary, error);
}

/// Whether it names a file within a folder, whatever the hub has sent.
bool staysInside(const fs::path &path) {
  return !path.empty() && std::ranges::all_of(path, [](const fs::path &part) {
    return isPlainFileName(part.string());
  });
}

std::string etagOf(const HttpResponse &response) {
  std::string etag =
      response.header(response.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (etag.starts_with("W/"))
    etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

} // namespace

Repository::Repository(HubSettings hubSettings, std::string modelId, CachePolicy policy)
    : settings(std::move(hubSettings)), id(std::move(modelId)),
      folder(settings.cache / ("models--" + std::string(id).replace(id.find('/'), 1, "--"))) {
  if (const fs::path ref = folder / "refs/main"; exists(ref))
    commit = readTextFile(ref).substr(0, 40);
  const bool isCached = isHexadecimal(commit, 40) && exists(snapshot());
  const fs::path listing = ownFolder() / (commit + ".json");
  const bool isListed = isCached && exists(listing);

  if (settings.offline || policy == CachePolicy::CacheOnly) {
    offlineReason = settings.offline ? "HF_HUB_OFFLINE is set" : "the hub was not asked";
    if (!isCached)
      failAs<UnknownModel>(quote(id), " is neither a path nor in the cache at ",
                           settings.cache.string(), ", and ", offlineReason);
  } else if (!isListed || policy == CachePolicy::CheckForUpdates) {
    const HttpResponse response = askForListing();
    if (response.succeeded()) {
      adoptListing(freshListing, concat("the reply of ", settings.endpoint, " about ", id));
      return;
    }
    offlineReason = explainFailure(settings, id, response, /*isListing=*/true);
    if (!isCached)
      failAs<UnknownModel>(quote(id), " is not a file or folder, and ", offlineReason);
    tell(concat("note: using the cached copy of ", id, ", as ", offlineReason));
  }

  if (isListed && offlineReason.empty())
    adoptListing(readTextFile(listing), listing.string());
  else
    for (const fs::directory_entry &entry : fs::recursive_directory_iterator(snapshot()))
      if (!entry.is_directory())
        names.push_back(entry.path().lexically_relative(snapshot()).string());
}

HttpResponse Repository::askForListing() {
  const auto receive = [&](const HttpResponse & /*response*/, std::string_view bytes) {
    if (freshListing.append(bytes).size() > limits::MaxCheckpointJsonBytes)
      fail("the reply of ", settings.endpoint, " about ", id, " is too long");
  };
  HttpResponse response = withRetries([&] {
    freshListing.clear();
    return send(settings, {.path = "/api/models/" + id + "/revision/main", .receive = receive});
  });
  if (!response.succeeded())
    freshListing.clear();
  return response;
}

void Repository::adoptListing(std::string_view json, const std::string &origin) {
  const JsonValue listing = JsonValue::parse(json, origin);
  commit = listing["sha"].string();
  if (!isHexadecimal(commit, 40))
    listing["sha"].refuse("is not a commit");
  for (const JsonValue &sibling : listing["siblings"].elements())
    if (std::string name = sibling["rfilename"].string(); staysInside(name))
      names.push_back(std::move(name));
}

bool Repository::has(std::string_view name) const {
  return std::ranges::find(names, name) != names.end();
}

fs::path Repository::fetch(const std::string &name) const {
  fs::path link = snapshot() / name;
  if (exists(link))
    return link;
  const auto refuse = [&](const std::string &reason) {
    fail("cannot download ", name, " of ", id, ": ", reason);
  };
  if (!offlineReason.empty())
    refuse("it is not in the cache, and " + offlineReason);

  // The hub describes a large file in its redirect to the storage, whose own ETag is no digest of
  // the file. Other redirects may come first, as from the old name of a repository.
  RemoteFile file{.name = name, .path = addressOf(name)};
  HttpResponse response = withRetries(
      [&] { return send(settings, {.path = file.path, .finalHeader = "x-linked-etag"}); });
  if (!response.failure.empty() || response.status >= 400)
    refuse(explainFailure(settings, id, response, /*isListing=*/false));
  file.etag = etagOf(response);
  if (!isPlainFileName(file.etag))
    refuse(settings.endpoint + " gives it no usable ETag");
  const char *sizeHeader = response.succeeded() ? "content-length" : "x-linked-size";
  file.size = std::strtoull(response.header(sizeHeader).c_str(), nullptr, 10);

  const fs::path blob = folder / "blobs" / file.etag;
  // The lock that huggingface_hub takes.
  const FileLock lock(settings.cache / ".locks" / folder.filename() / (file.etag + ".lock"),
                      "downloading " + name);
  create_directories(blob.parent_path());
  if (!exists(blob)) {
    if (file.size >= LargeBytes && settings.showProgress && !ProgressLine::isOpen())
      tell(concat("note: downloading ", name, ", ", describeBytes(file.size)));
    response = downloadBlob(settings, file, blob);
    if (response.status == 400 && file.needsRanges())
      refuse(concat("it has ", file.size / 1'000'000'000, " GB, and ", settings.endpoint,
                    " refuses to send a file over ", limits::MaxHubResponseBytes / 1'000'000'000,
                    " GB by plain HTTP. `hf download ", id, " ", name,
                    "` fetches it into the same cache; then run this again"));
    if (!response.succeeded())
      refuse(explainFailure(settings, id, response, /*isListing=*/false));
  }
  create_directories(link.parent_path());
  if (!exists(link)) {
    fs::remove(link); // It may dangle.
    create_symlink(blob.lexically_relative(link.parent_path()), link);
  }
  return link;
}

std::string Repository::peek(const std::string &name, size_t count) const {
  if (!offlineReason.empty() || exists(snapshot() / name))
    return "";
  // A server is free to ignore the range, and to send the whole file.
  struct Enough : std::exception {};
  std::string start;
  const auto receive = [&](const HttpResponse & /*response*/, std::string_view bytes) {
    if (start.append(bytes).size() > count)
      throw Enough();
  };
  try {
    send(settings, {.path = addressOf(name), .receive = receive, .length = count});
  } catch (const Enough &) {
    start.resize(count);
  }
  return start;
}

void Repository::remember() const {
  if (freshListing.empty())
    return;
  note(ownFolder() / (commit + ".json"), freshListing);
  note(folder / "refs/main", commit);
}

std::string Repository::addressOf(const fs::path &name) const {
  std::string address = concat("/", id, "/resolve/", commit);
  for (const fs::path &part : name)
    address += "/" + escapeSegment(part.string());
  return address;
}

} // namespace ingot
