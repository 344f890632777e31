// Gets running requests the features of their images, a little in each step, so that other requests
// go on meanwhile.
#pragma once

#include "runtime/engine/Request.h"
#include "runtime/engine/Tower.h"

#include <list>

namespace ingot {

class ImageReader {
public:
  explicit ImageReader(Backend &model) : model(model) {}

  /// Gives a request the features that are known. Returns whether it has all that its next `rows`
  /// need. A step calls it for each running request, and then `work`.
  bool supply(Request &request, size_t rows);
  /// Goes on with a view that one of those requests lacks.
  void work();
  /// How many views have gone through the tower.
  uint64_t viewsRead() const { return views; }

private:
  /// As with the KV cache, only requests of one scope share, and only if they want to.
  struct Key {
    WideDigest view;
    uint64_t scope;
    /// The request, if it does not share; otherwise 0.
    uint64_t owner;

    bool operator==(const Key &) const = default;
  };
  struct Need {
    Key key;
    std::shared_ptr<const image::View> view;
  };
  struct Known {
    Key key;
    std::shared_ptr<const Features> features;
    size_t bytes = 0;
  };

  std::shared_ptr<const Features> find(const Key &key);
  void keep(const Key &key, Features features);

  Backend &model;
  /// It is open only while a request has views left, since its activations are large.
  std::optional<Tower> tower;
  /// In the order in which they arose, so requests take turns. The tower is on the first.
  std::list<Need> queue;
  bool isUnderWay = false;
  /// Those of this step.
  std::vector<Need> needs;
  bool hasViewsLeft = false;
  /// The latest to be used is first.
  std::list<Known> known;
  uint64_t views = 0;
};

} // namespace ingot
