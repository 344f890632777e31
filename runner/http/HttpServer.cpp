#include "runner/http/HttpServer.h"

#include "runner/Api.h"
#include "runner/http/HttpConnection.h"

#include <boost/asio/signal_set.hpp>

#include <future>
#include <list>
#include <sys/resource.h>

namespace ingot::serve {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

/// Past the limit, so many connections are told why. Any further ones are closed.
constexpr size_t RefusedConnections = 64;
/// Those, and the few files that the process has open itself.
constexpr size_t SpareDescriptors = RefusedConnections + 64;

} // namespace

/// Only the thread that calls `run` changes it.
struct HttpServer::State : HttpShared {
  void accept();
  void start(tcp::socket socket);
  void drain();

  tcp::acceptor acceptor{context};
  tcp::endpoint address;
  asio::signal_set signals{context, SIGTERM, SIGINT};
  /// A future waits for its thread when it is destroyed, and swallows what that has thrown.
  std::list<std::pair<std::weak_ptr<HttpConnection>, std::future<void>>> threads;
};

void HttpServer::State::accept() {
  acceptor.async_accept([this](error_code error, tcp::socket socket) {
    if (isDraining)
      return;
    accept();
    if (!error)
      start(std::move(socket));
  });
}

void HttpServer::State::start(tcp::socket socket) {
  threads.remove_if([](const auto &thread) { return thread.first.expired(); });
  if (threads.size() >= maxConnections + RefusedConnections)
    return;
  error_code ignored;
  std::ignore = socket.set_option(tcp::no_delay(true), ignored);
  auto connection = HttpConnection::create(*this, std::move(socket));
  std::future<void> &thread = threads.emplace_back(connection, std::future<void>()).second;
  try {
    // The future outlives the connection, and must not keep it open.
    thread = std::async(std::launch::async, [own = std::move(connection)]() mutable {
      std::exchange(own, nullptr)->serve();
    });
  } catch (const std::system_error &error) {
    runner::note("cannot start a thread for a connection: ", error.what());
  }
}

void HttpServer::State::drain() {
  isDraining = true;
  signals.clear();
  signals.cancel();
  acceptor.close();
  for (const auto &thread : threads)
    if (const auto connection = thread.first.lock())
      connection->endIfIdle();
}

HttpServer::HttpServer(const std::string &host, uint16_t port, size_t maxConnections,
                       size_t maxBodyBytes)
    : state(new State{{maxConnections, maxBodyBytes}}) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (maxConnections + SpareDescriptors > files.rlim_cur)
    fail(maxConnections, " connections need ", maxConnections + SpareDescriptors,
         " open files, but `ulimit -n` allows ", files.rlim_cur, " (see --max-connections)");
  // Otherwise a note on a closed stderr would end the server.
  std::signal(SIGPIPE, SIG_IGN);

  error_code error;
  const auto found =
      tcp::resolver(state->context)
          .resolve(host, std::to_string(port), tcp::resolver::numeric_service, error);
  for (auto each = found.begin(); each != found.end() && error != asio::error::address_in_use;
       ++each) {
    try {
      state->acceptor = tcp::acceptor(state->context, *each);
      state->address = state->acceptor.local_endpoint();
      return;
    } catch (const boost::system::system_error &failure) {
      error = failure.code();
    }
  }
  fail("cannot listen on '", host, "' port ", port, ": ", error.message(),
       " (see --host and --port)");
}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const { return concat("http://", state->address); }
bool HttpServer::isLoopback() const { return state->address.address().is_loopback(); }
size_t HttpServer::connections() const { return state->admitted; }

void HttpServer::run(std::function<void(Exchange &)> answer) {
  state->answer = std::move(answer);
  state->signals.async_wait([this](error_code error, int /*signal*/) {
    if (error)
      return;
    state->drain();
    runner::note("finishing the requests in progress; a second signal stops at once");
  });
  state->accept();
  while (!state->context.stopped()) {
    try {
      state->context.run();
    } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): its connection alone ends.
    }
  }
  state->threads.clear();
}

void HttpServer::drain() {
  asio::post(state->context, [this] { state->drain(); });
}

} // namespace ingot::serve
