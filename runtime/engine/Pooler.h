#pragma once

#include "runtime/engine/TextInput.h"
#include "runtime/include/ingot.h"

namespace ingot {

/// The request flags that ask for one result of a whole text.
constexpr uint32_t PooledRequests =
    INGOT_REQUEST_EMBED | INGOT_REQUEST_CLASSIFY | INGOT_REQUEST_RANK;

/// The output that has hidden states. Fails if there is none.
size_t requireHiddenStates(const ModelShape &shape);
/// The output that a request with one of PooledRequests reads. Fails if the model cannot serve it.
size_t requirePooledPort(const ModelShape &shape, uint32_t flags);
/// Of embeddings; 0 if the model gives none.
uint32_t embeddingSizeOf(const ModelShape &shape);

/// Makes one embedding, or one set of scores, of the rows that a port gives for a text.
class Pooler {
public:
  Pooler(const ModelShape &shape, uint32_t flags, std::span<const int32_t> ids, size_t unpooled);

  /// Of each position from `first` up to `end`, in order.
  void add(std::span<const float> row);
  /// Empty if a value is not finite.
  std::vector<float> finish() const;

  size_t port;
  /// The positions before this one do not count, so their cache may be reused.
  size_t first;
  size_t end;

private:
  uint32_t pooling;
  bool normalizes = false;
  Task::Activation activation = Task::Activation::None;
  std::vector<double> pooled;
  size_t count = 0;
  double totalWeight = 0;
  bool isFinite = true;
};

} // namespace ingot
