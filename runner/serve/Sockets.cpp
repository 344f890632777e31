#include "runner/serve/Sockets.h"

#include "runner/Reply.h"
#include "runner/serve/Refusal.h"
#include "runtime/support/Limits.h"

#include <array>
#include <csignal>
#include <cstring>
#include <deque>
#include <future>
#include <list>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

namespace ingot::serve {
namespace {

using namespace std::chrono_literals;

/// Connections that were turned away stay open a little, for the reason that `linger` gives.
constexpr size_t LingeringRefusals = 64;
/// Those, and the few files that the process has open itself.
constexpr size_t SpareDescriptors = LingeringRefusals + 64;

bool await(std::span<pollfd> descriptors, Clock::time_point deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const int ready = poll(descriptors.data(), descriptors.size(), std::max(left, 0ms).count());
    if (ready >= 0 || errno != EINTR)
      return ready > 0;
  }
}

bool await(const Descriptor &descriptor, short events, Clock::time_point deadline) {
  pollfd one{.fd = descriptor.get(), .events = events};
  return await({&one, 1}, deadline);
}

void enable(const Descriptor &socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

sigset_t stopSignals() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  sigaddset(&set, SIGINT);
  return set;
}

Descriptor trapSignals() {
  const sigset_t set = stopSignals();
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  // Otherwise a note on a closed stderr would end the server.
  std::signal(SIGPIPE, SIG_IGN);
  return Descriptor(signalfd(-1, &set, SFD_NONBLOCK));
}

Descriptor listenOn(const std::string &host, uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo *found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found))
    fail("cannot listen on '", host, "': ", gai_strerror(error), " (see --host)");
  const std::unique_ptr<addrinfo, void (*)(addrinfo *)> addresses(found, freeaddrinfo);
  int error = 0;
  for (const addrinfo *each = found; each && error != EADDRINUSE; each = each->ai_next) {
    if (const int number = socket(each->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0); number >= 0) {
      Descriptor listening(number);
      enable(listening, SOL_SOCKET, SO_REUSEADDR);
      if (bind(number, each->ai_addr, each->ai_addrlen) == 0 && listen(number, SOMAXCONN) == 0)
        return listening;
    }
    error = errno;
  }
  fail("cannot listen on ", host, " port ", port, ": ", std::strerror(error),
       " (see --host and --port)");
}

} // namespace

Descriptor::Descriptor(int number) : number(number) {
  if (number < 0)
    fail("cannot open a descriptor: ", std::strerror(errno));
}

void Descriptor::close() {
  if (number >= 0)
    ::close(std::exchange(number, -1));
}

bool Socket::receive(std::string &buffer, Clock::time_point deadline) const {
  if (Clock::now() > deadline || !await(descriptor, POLLIN, deadline))
    return false;
  std::array<char, 16384> bytes;
  const ssize_t count = recv(descriptor.get(), bytes.data(), bytes.size(), 0);
  if (count == 0 || (count < 0 && errno != EAGAIN))
    throw ClientGone();
  buffer.append(bytes.data(), std::max<ssize_t>(count, 0));
  return true;
}

void Socket::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::send(descriptor.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    const auto deadline = Clock::now() + std::chrono::seconds(limits::MaxTransferSeconds);
    if (count >= 0)
      bytes.remove_prefix(count);
    else if (errno != EAGAIN || !await(descriptor, POLLOUT, deadline))
      throw ClientGone();
  }
}

bool Socket::awaitBytes(Clock::time_point deadline) const {
  std::array descriptors = {pollfd{descriptor.get(), POLLIN}, pollfd{drainSignal.get(), POLLIN}};
  return await(descriptors, deadline) && descriptors[0].revents != 0;
}

bool Socket::isClosedByClient() const { return await(descriptor, POLLRDHUP, Clock::now()); }

bool Socket::isDraining() const { return await(drainSignal, POLLIN, Clock::now()); }

void Socket::stopSending() const { shutdown(descriptor.get(), SHUT_WR); }

void Socket::linger() const {
  stopSending();
  const auto deadline = Clock::now() + 2s;
  for (std::string discarded; receive(discarded, deadline);)
    discarded.clear();
}

Listener::Listener(const std::string &host, uint16_t port, size_t maxConnections)
    : signals(trapSignals()), drainSignal(eventfd(0, 0)), listening(listenOn(host, port)),
      maxConnections(maxConnections) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (maxConnections + SpareDescriptors > files.rlim_cur)
    fail(maxConnections, " connections need ", maxConnections + SpareDescriptors,
         " open files, but `ulimit -n` allows ", files.rlim_cur, " (see --max-connections)");

  sockaddr_storage storage{};
  auto *bound = reinterpret_cast<sockaddr *>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> name{};
  std::array<char, NI_MAXSERV> service{};
  getsockname(listening.get(), bound, &size);
  getnameinfo(bound, size, name.data(), name.size(), service.data(), service.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string numeric = name.data();
  loopback = numeric.starts_with("127.") || numeric == "::1";
  address = concat("http://", bound->sa_family == AF_INET6 ? "[" + numeric + "]" : numeric, ":",
                   service.data());
}

void Listener::drain() const { eventfd_write(drainSignal.get(), 1); }

void Listener::run(const std::function<void(const Socket &)> &serve,
                   const std::function<void(const Socket &)> &turnAway) {
  // A future waits for its thread when it is destroyed, and swallows what that has thrown.
  std::list<std::future<void>> threads;
  std::deque<Socket> refused;
  std::array descriptors = {pollfd{listening.get(), POLLIN}, pollfd{signals.get(), POLLIN},
                            pollfd{drainSignal.get(), POLLIN}};
  while (true) {
    await(descriptors, Clock::now() + 1s);
    if (descriptors[1].revents != 0 || descriptors[2].revents != 0)
      break;
    threads.remove_if(
        [](auto &thread) { return thread.wait_for(0s) == std::future_status::ready; });
    openConnections = threads.size();
    const int number = accept4(listening.get(), nullptr, nullptr, SOCK_NONBLOCK);
    if (number < 0)
      continue;
    Descriptor accepted(number);
    enable(accepted, IPPROTO_TCP, TCP_NODELAY);
    Socket socket(std::move(accepted), drainSignal);
    try {
      if (threads.size() < maxConnections) {
        ++openConnections;
        threads.push_back(
            std::async(std::launch::async, [&serve, moved = std::move(socket)]() mutable {
              // The future outlives the connection, and must not keep it open.
              const Socket own = std::move(moved);
              serve(own);
            }));
      } else {
        if (refused.size() == LingeringRefusals)
          refused.pop_front();
        turnAway(refused.emplace_back(std::move(socket)));
        refused.back().stopSending();
      }
    } catch (const ClientGone &) { // NOLINT(bugprone-empty-catch)
    } catch (const std::system_error &error) {
      runner::note("cannot start a thread for a connection: ", error.what());
    }
  }

  signalfd_siginfo first{};
  if (read(signals.get(), &first, sizeof first) > 0)
    runner::note("finishing the requests in progress; a second signal stops at once");
  const sigset_t set = stopSignals();
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  listening.close();
  drain();
}

} // namespace ingot::serve
