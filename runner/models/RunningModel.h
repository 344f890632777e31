#pragma once

#include "runner/models/Catalog.h"
#include "runner/models/Dispatcher.h"

namespace ingot::serve {

/// A model that is loaded, with its engine.
class RunningModel {
  /// First, as the rest refers to it.
  const std::shared_ptr<const IngotModel> model;
  const Catalog::Entry &entry;

public:
  /// Without a `threads`, it has threads of its own. `onFailure` is as the dispatcher's.
  RunningModel(const Catalog::Entry &entry, const HostOptions &options, IngotThreadPool *threads,
               std::function<void()> onFailure);
  RunningModel(const RunningModel &) = delete;
  RunningModel &operator=(const RunningModel &) = delete;
  ~RunningModel();

  /// False if its engine has broken, or its file has been written to.
  bool isSound() const;

  Dispatcher dispatcher;
  const ServedModel served;
};

} // namespace ingot::serve
