// The memory that requests take beside the KV cache: their bodies, tokens and answers. Whatever
// grows with a request is entered in its account first, and is refused if there is no room.
#pragma once

#include <cstdint>
#include <mutex>

namespace ingot::serve {

class MemoryPool {
public:
  explicit MemoryPool(size_t size) : size(size) {}

  /// The default size: less if `ulimit -v` or `-d` leaves the process little room.
  static size_t usualSize();

  size_t largestRequest() const;
  size_t bytesInUse() const;

private:
  friend class Account;

  const size_t size;
  mutable std::mutex mutex;
  size_t used = 0;
};

/// One request's part of the pool. It may never exceed what it leaves free, so large requests are
/// refused while there is still room for small ones. Any thread may use it.
class Account {
public:
  explicit Account(MemoryPool &pool) : pool(pool) {}
  Account(const Account &) = delete;
  Account &operator=(const Account &) = delete;
  ~Account() { give(held); }

  /// Throws Refusal: 413 if the request is too large for the pool, or 429 if others have filled it.
  void take(size_t bytes);
  void give(size_t bytes);
  /// Throws the 413 now, if taking this much later is sure to.
  void expect(size_t bytes) const;

private:
  void checkFitsAlone(size_t bytes) const;

  MemoryPool &pool;
  size_t held = 0;
};

/// An entry in an account that ends with its scope.
class Charge {
public:
  explicit Charge(Account &account, size_t bytes = 0) : account(account) { add(bytes); }
  Charge(const Charge &) = delete;
  Charge &operator=(const Charge &) = delete;
  ~Charge() { account.give(total); }

  void add(size_t bytes) {
    account.take(bytes);
    total += bytes;
  }

private:
  Account &account;
  size_t total = 0;
};

/// Sets up the allocator and new threads so that the process's size follows the pool's use.
void economizeMemory();

/// The process's, in bytes.
struct ProcessMemory {
  static ProcessMemory now();
  uint64_t mapped, resident, data;
};

} // namespace ingot::serve
