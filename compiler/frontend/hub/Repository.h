// A model's repository on the hub, and its place in the cache that huggingface_hub also uses:
//
//   models--OWNER--NAME/refs/main               the commit
//                      /blobs/ETAG              contents
//                      /snapshots/COMMIT/FILE   links to them
//                      /ingot/                  ours: the list of each commit's files, and aliases
#pragma once

#include "compiler/frontend/hub/Http.h"
#include "compiler/frontend/hub/Hub.h"
#include "runtime/support/Failures.h"

#include <vector>

namespace ingot {

/// Neither the hub nor the cache gives a model of that name.
class UnknownModel : public Error {
public:
  using Error::Error;
};

class Repository {
public:
  /// Settles on a commit, from the cache or by asking the hub.
  Repository(HubSettings settings, std::string id, CachePolicy policy);

  /// The files of the repository, with their folders, or, without the hub, those in the cache.
  const std::vector<std::string> &paths() const { return names; }
  bool has(std::string_view name) const;

  /// The file's place in the snapshot, after downloading it if need be.
  std::filesystem::path fetch(const std::string &name) const;

  /// Up to `count` first bytes of a file that has yet to be downloaded. None if it is in the cache,
  /// or if they cannot be had; `fetch` will say why.
  std::string peek(const std::string &name, size_t count) const;

  /// Makes this commit the one that later runs find. Call it when all that they need is fetched.
  void remember() const;

  std::filesystem::path snapshot() const { return folder / "snapshots" / commit; }
  std::filesystem::path ownFolder() const { return folder / "ingot"; }

  /// Why the hub is not being used; empty if it is.
  const std::string &whyOffline() const { return offlineReason; }

private:
  void adoptListing(std::string_view json, const std::string &origin);
  HttpResponse askForListing();
  std::string addressOf(const std::filesystem::path &name) const;

  HubSettings settings;
  std::string id;
  std::filesystem::path folder;
  std::string commit;
  std::vector<std::string> names;
  std::string freshListing;
  std::string offlineReason;
};

} // namespace ingot
