// TCP, with a thread for each connection.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace ingot::serve {

using Clock = std::chrono::steady_clock;

class Descriptor {
public:
  /// Fails with errno if `number` is negative.
  explicit Descriptor(int number);
  Descriptor(Descriptor &&other) noexcept : number(std::exchange(other.number, -1)) {}
  ~Descriptor() { close(); }

  int get() const { return number; }
  void close();

private:
  int number;
};

class Socket {
public:
  /// `drainSignal` turns readable when the server is to stop.
  Socket(Descriptor descriptor, const Descriptor &drainSignal)
      : descriptor(std::move(descriptor)), drainSignal(drainSignal) {}

  /// Appends what has arrived, or returns false if nothing has by the deadline. This and `send`
  /// throw ClientGone.
  bool receive(std::string &buffer, Clock::time_point deadline) const;
  void send(std::string_view bytes) const;

  /// Waits for bytes, but not past the deadline, and not while the server drains.
  bool awaitBytes(Clock::time_point deadline) const;
  bool isClosedByClient() const;
  bool isDraining() const;

  /// Ends what we send, and briefly discards what still arrives. Closing with bytes unread would
  /// reset the connection, and the client might lose our last answer.
  void linger() const;
  void stopSending() const;

private:
  Descriptor descriptor;
  const Descriptor &drainSignal;
};

class Listener {
public:
  /// Blocks SIGTERM and SIGINT, so create it before any thread. Port 0 takes any that is free.
  Listener(const std::string &host, uint16_t port, size_t maxConnections);

  /// Such as "http://127.0.0.1:8080".
  const std::string &url() const { return address; }
  bool isLoopback() const { return loopback; }
  size_t connections() const { return openConnections; }

  /// Calls `serve` on a new thread for each connection, or `turnAway` on this one if there are too
  /// many. After a signal it accepts no more, and returns when all have ended. A second signal ends
  /// the process.
  void run(const std::function<void(const Socket &)> &serve,
           const std::function<void(const Socket &)> &turnAway);

  /// As a first signal does. Any thread may call it.
  void drain() const;

private:
  Descriptor signals;
  Descriptor drainSignal;
  Descriptor listening;
  size_t maxConnections;
  std::string address;
  bool loopback = false;
  std::atomic<size_t> openConnections = 0;
};

} // namespace ingot::serve
