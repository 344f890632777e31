#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace llvm {
class ThreadPoolInterface;
} // namespace llvm

namespace ingot::eager {

/// Threads that sleep between loops.
class Workers {
public:
  /// With 0 `threads`, as many as the process may use.
  explicit Workers(unsigned threads);
  ~Workers();

  /// Calls `body` for each index below `count`. If some calls throw, so does this: what the lowest
  /// of them threw.
  void forEach(int64_t count, const std::function<void(int64_t)> &body);

private:
  unsigned threads;
  std::unique_ptr<llvm::ThreadPoolInterface> pool;
};

} // namespace ingot::eager
