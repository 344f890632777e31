#include "runner/http/HttpConnection.h"

#include "runner/request/Refusal.h"
#include "runner/request/RequestMemory.h"
#include "runtime/support/Limits.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include <future>
#include <optional>
#include <utility>

namespace ingot::serve {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Deadline = std::chrono::steady_clock::time_point;

Deadline in(int seconds) { return Deadline::clock::now() + std::chrono::seconds(seconds); }

/// The completion handler of every operation that a connection's thread waits for.
struct Done {
  std::promise<error_code> result;
  void operator()(error_code error, size_t /*bytes*/ = 0) { result.set_value(error); }
};

/// Beast limits each piece of a head. This buffer, which shrinks as it is read, limits their sum.
struct Inbox : boost::beast::flat_buffer {
  // NOLINTNEXTLINE(readability-identifier-naming): Beast calls it.
  size_t max_size() const { return limits::MaxRequestHeadBytes - headBytes; }
  void consume(size_t bytes) {
    headBytes += isInHead ? bytes : 0;
    boost::beast::flat_buffer::consume(bytes);
  }

  bool isInHead = false;
  size_t headBytes = 0;
};

class Connection final : public HttpConnection,
                         Exchange,
                         public std::enable_shared_from_this<Connection> {
public:
  Connection(HttpShared &server, tcp::socket socket)
      : server(server), work(server.context.get_executor()), socket(std::move(socket)),
        isAdmitted(server.admitted < server.maxConnections) {
    server.admitted += isAdmitted ? 1 : 0;
    error_code ignored;
    address = this->socket.remote_endpoint(ignored).address();
  }
  ~Connection() override { server.admitted -= isAdmitted ? 1 : 0; }

  void serve() override {
    inbox.reserve(limits::MaxRequestHeadBytes);
    while (!isAdmitted || inbox.size() != 0 || awaitRequest()) {
      serializer.reset();
      parser.emplace();
      addedHeaders.clear();
      server.answer(*this);
      if (!serializer || !serializer->is_done())
        return;
      if (!response.keep_alive()) {
        linger();
        return;
      }
    }
  }

  void endIfIdle() override {
    if (error_code ignored; isIdle)
      std::ignore = socket.cancel(ignored);
  }

  std::string peer() const override { return address.to_string(); }

  void readHead() override {
    if (!isAdmitted)
      throw Refusal(503, "the server has too many connections");
    arrival = in(limits::MaxTransferSeconds);
    parser->header_limit(limits::MaxRequestHeadBytes);
    parser->body_limit(server.maxBodyBytes);
    inbox.isInHead = true;
    check(await(arrival, [&](Done done) { readSome(std::move(done)); }));
    inbox.isInHead = false;
    inbox.headBytes = 0;
  }

  std::string_view method() const override { return parser->get().method_string(); }
  std::string_view path() const override {
    return parser->get().target().substr(0, parser->get().target().find('?'));
  }
  std::string_view header(std::string_view name) const override { return parser->get()[name]; }

  void readBody(const std::function<void(std::string_view)> &receive) override {
    using boost::beast::iequals;
    if (const auto coding = header("Content-Encoding");
        !coding.empty() && !iequals(coding, "identity"))
      throw Refusal(415, "the body must not be compressed");
    if (takesChunks() && iequals(header("Expect"), "100-continue")) {
      response = {http::status::continue_, 11};
      sendHead();
      serializer.reset();
    }
    parser->eager(true);
    std::array<char, limits::MaxRequestHeadBytes> piece;
    while (!parser->is_done()) {
      http::buffer_body::value_type &room = parser->get().body();
      room = {.data = piece.data(), .size = piece.size()};
      check(await(arrival, [&](Done done) { readSome(std::move(done)); }));
      receive({piece.data(), piece.size() - room.size});
    }
  }

  void addHeader(std::string_view name, std::string_view value) override {
    addedHeaders.emplace_back(name, value);
  }

  void respond(int status, const HttpHeaders &headers, std::string_view body) override {
    prepare(status, headers, /*hasClearEnd=*/true);
    response.content_length(body.size());
    sendHead();
    end(parser->get().method() == http::verb::head ? "" : body);
  }

  /// For HTTP/1.0, which proxies still speak, the end of the connection is the end of the body.
  void begin(const HttpHeaders &headers) override {
    prepare(200, headers, /*hasClearEnd=*/takesChunks());
    response.chunked(takesChunks());
    sendHead();
  }

  void write(std::string_view bytes) override {
    if (!bytes.empty())
      sendBody(bytes, /*more=*/true);
  }
  void end(std::string_view lastBytes) override { sendBody(lastBytes, /*more=*/false); }

  bool hasBegun() const override { return serializer.has_value(); }

  bool isAbandoned() override {
    pollfd closed{.fd = socket.native_handle(), .events = POLLRDHUP};
    return poll(&closed, 1, 0) > 0;
  }

private:
  /// Starts an operation on Asio's thread and waits for it. At the deadline it is aborted.
  error_code await(Deadline deadline, const std::function<void(Done)> &start) {
    // Asio's thread frees some of this.
    const Meter paused(nullptr);
    Done done;
    std::future<error_code> result = done.result.get_future();
    asio::post(server.context,
               [start, done = std::move(done)]() mutable { start(std::move(done)); });
    // Between the steps of an operation there is nothing to cancel, so once may not be enough.
    for (; result.wait_until(deadline) == std::future_status::timeout; deadline = in(1))
      asio::post(server.context, [self = shared_from_this()] {
        error_code ignored;
        std::ignore = self->socket.cancel(ignored);
      });
    return result.get();
  }

  bool awaitRequest() {
    std::ignore = await(in(limits::MaxIdleSeconds), [&](Done done) {
      isIdle = true;
      socket.async_wait(tcp::socket::wait_read, [this, done = std::move(done)](error_code) mutable {
        isIdle = false;
        done({});
      });
      if (server.isDraining)
        endIfIdle();
    });
    error_code ignored;
    return socket.available(ignored) != 0;
  }

  void readSome(Done done) { http::async_read_some(socket, inbox, *parser, std::move(done)); }

  void check(error_code error) const {
    if (!error || error == http::error::need_buffer)
      return;
    if (error == asio::error::operation_aborted)
      throw Refusal(408, concat("the request took more than ", limits::MaxTransferSeconds,
                                " seconds to arrive"));
    if (error == http::error::header_limit || error == http::error::buffer_overflow)
      throw Refusal(431,
                    concat("the headers have more than ", limits::MaxRequestHeadBytes, " bytes"));
    if (error == http::error::body_limit)
      throw Refusal(413, concat("the body has more than ", server.maxBodyBytes, " bytes"));
    if (error == http::error::partial_message || error == http::error::end_of_stream ||
        error.category() == boost::system::system_category())
      throw ClientGone();
    throw Refusal(400, "this is not a valid HTTP/1 request: " + error.message());
  }

  bool takesChunks() const { return parser->get().version() >= 11; }

  void prepare(int status, const HttpHeaders &headers, bool hasClearEnd) {
    response = {http::int_to_status(status), 11};
    for (const HttpHeaders *list : {&headers, &std::as_const(addedHeaders)})
      for (const auto &[name, value] : *list)
        response.set(name, value);
    const bool staysOpen =
        hasClearEnd && parser->is_done() && parser->keep_alive() && !server.isDraining;
    response.set(http::field::connection, staysOpen ? "keep-alive" : "close");
  }

  void sendHead() {
    serializer.emplace(response).split(true);
    while (!serializer->is_header_done())
      sendSome();
  }

  void sendBody(std::string_view bytes, bool more) {
    response.body() = {bytes.empty() ? nullptr : const_cast<char *>(bytes.data()), bytes.size(),
                       more};
    while (!serializer->is_done() && sendSome()) {
    }
  }

  /// False if all that it has been given is sent.
  bool sendSome() {
    const error_code error = await(in(limits::MaxTransferSeconds), [&](Done done) {
      http::async_write_some(socket, *serializer, std::move(done));
    });
    if (error && error != http::error::need_buffer)
      throw ClientGone();
    return !error;
  }

  /// Closing with bytes unread would reset the connection, and the client might lose our answer.
  void linger() {
    error_code error;
    std::ignore = socket.shutdown(tcp::socket::shutdown_send, error);
    inbox.clear();
    for (const Deadline deadline = in(2); !error && in(0) < deadline;)
      error = await(deadline, [&](Done done) {
        socket.async_read_some(inbox.prepare(inbox.capacity()), std::move(done));
      });
  }

  HttpShared &server;
  asio::executor_work_guard<asio::io_context::executor_type> work;
  tcp::socket socket;
  asio::ip::address address;
  const bool isAdmitted;
  bool isIdle = false;
  Inbox inbox;
  Deadline arrival;
  std::optional<http::request_parser<http::buffer_body>> parser;
  HttpHeaders addedHeaders;
  http::response<http::buffer_body> response;
  std::optional<http::response_serializer<http::buffer_body>> serializer;
};

} // namespace

std::shared_ptr<HttpConnection> HttpConnection::create(HttpShared &server, tcp::socket socket) {
  return std::make_shared<Connection>(server, std::move(socket));
}

} // namespace ingot::serve
