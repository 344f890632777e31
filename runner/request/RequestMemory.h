// The memory that requests take beside the KV cache: their bodies, tokens and answers.
//
// It is counted where it is allocated. This file replaces `operator new` and `operator delete`, and
// while a thread works for a request, those enter each block in the request's account. An
// allocation for which the account has no room fails with std::bad_alloc, as any other would.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace ingot::serve {

class MemoryPool {
public:
  explicit MemoryPool(size_t size) : size(size) {}

  /// The default size: less if `ulimit -v` or `-d` leaves the process little room.
  static size_t usualSize(bool takesImages);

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
  ~Account();

  /// False if there is no room. That happens only once, so that the request can still unwind and
  /// say why it ends.
  bool take(size_t bytes) noexcept;
  void give(size_t bytes) noexcept;
  /// Throws Refusal if it has ever lacked room: 413 if the request is too large for the pool, or
  /// 429 if others had filled that.
  void check() const;
  /// Throws the 413 now, if taking this much later is sure to.
  void expect(size_t bytes) const;

private:
  [[noreturn]] void refuse(int status) const;
  /// With the pool's lock.
  void reserve(int64_t bytes);

  MemoryPool &pool;
  /// It may dip below 0 if the request frees what it did not allocate.
  std::atomic<int64_t> held = 0;
  /// What the pool has set aside, which follows `held` in steps.
  std::atomic<int64_t> reserved = 0;
  std::atomic<int> refusedWith = 0;
};

/// While it lives, what its thread allocates and frees goes to this account. With null it goes to
/// none, which is for memory that the request shares, or that another thread frees unmetered.
class Meter {
public:
  explicit Meter(Account *account);
  Meter(const Meter &) = delete;
  Meter &operator=(const Meter &) = delete;
  ~Meter();

private:
  Account *previous;
};

/// Calls `work` under a meter. Whatever it throws after an allocation was refused becomes the
/// account's Refusal, since that is the cause.
template <typename Work>
void countingMemory(Account &account, Work work) {
  try {
    const Meter meter(&account);
    work();
  } catch (const std::exception &) {
    account.check();
    throw;
  }
}

/// Sets up the allocator and new threads so that the process's size follows the pool's use.
void economizeMemory();

/// The process's, in bytes.
struct ProcessMemory {
  static ProcessMemory now();
  /// What `ulimit -v` and `-d` let it add.
  uint64_t room() const;

  uint64_t mapped, resident, data;
};

} // namespace ingot::serve
