#include "runner/serve/Http.h"

#include "runner/serve/Refusal.h"
#include "runtime/support/Limits.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <charconv>

namespace ingot::serve {
namespace {

namespace http = boost::beast::http;

std::string_view viewOf(boost::beast::string_view text) { return {text.data(), text.size()}; }

} // namespace

struct Exchange::Parser : http::request_parser<http::string_body> {
  /// Beast limits each piece that it is given, and not the head or a trailer as a whole.
  size_t headBytes = 0;
};

Exchange::Exchange(const Socket &socket, std::string &unread)
    : socket(socket), unread(unread), parser(std::make_unique<Parser>()),
      deadline(Clock::now() + std::chrono::seconds(limits::MaxTransferSeconds)) {
  parser->header_limit(limits::MaxRequestHeadBytes);
  parser->body_limit(limits::MaxRequestBodyBytes);
}

Exchange::~Exchange() = default;

void Exchange::readUntil(const std::function<bool()> &isDone) {
  while (!isDone()) {
    const bool inHead = !parser->is_header_done();
    boost::beast::error_code error = http::error::need_more;
    const size_t used = unread.empty() ? 0 : parser->put(boost::asio::buffer(unread), error);
    unread.erase(0, used);
    parser->headBytes += inHead ? used : 0;
    const bool needsMore = error == http::error::need_more;
    if (error == http::error::header_limit || parser->headBytes > limits::MaxRequestHeadBytes ||
        (needsMore && unread.size() > limits::MaxRequestHeadBytes))
      throw Refusal(431,
                    concat("the headers have more than ", limits::MaxRequestHeadBytes, " bytes"));
    if (error == http::error::body_limit)
      throw Refusal(413, concat("the body has more than ", limits::MaxRequestBodyBytes, " bytes"));
    if (error && !needsMore)
      throw Refusal(400, "this is not a valid HTTP/1 request: " + error.message());
    if (needsMore && !socket.receive(unread, deadline))
      throw Refusal(408, concat("the request took more than ", limits::MaxTransferSeconds,
                                " seconds to arrive"));
  }
}

void Exchange::readHead() {
  readUntil([&] { return parser->is_header_done(); });
}

std::string_view Exchange::method() const { return viewOf(parser->get().method_string()); }

std::string_view Exchange::path() const {
  const std::string_view target = viewOf(parser->get().target());
  return target.substr(0, target.find('?'));
}

std::string_view Exchange::header(std::string_view name) const {
  return viewOf(parser->get()[boost::beast::string_view(name.data(), name.size())]);
}

std::string Exchange::readBody() {
  const auto encoding = parser->get()[http::field::content_encoding];
  if (!encoding.empty() && !boost::beast::iequals(encoding, "identity"))
    throw Refusal(415, "the body must not be compressed");
  if (takesChunks() && boost::beast::iequals(parser->get()[http::field::expect], "100-continue"))
    socket.send("HTTP/1.1 100 Continue\r\n\r\n");
  readUntil([&] { return parser->is_done(); });
  return std::move(parser->get().body());
}

bool Exchange::takesChunks() const { return parser->get().version() >= 11; }

std::string Exchange::headOf(int status, std::string_view type, bool mayKeepAlive) {
  keepAlive = mayKeepAlive && parser->is_done() && parser->keep_alive() && !socket.isDraining();
  return concat("HTTP/1.1 ", status, " ", http::obsolete_reason(http::int_to_status(status)),
                "\r\nContent-Type: ", type, "\r\nConnection: ", keepAlive ? "keep-alive" : "close",
                "\r\n");
}

void Exchange::respond(int status, std::string_view type, std::string_view body,
                       std::string_view headers) {
  const bool wantsBody = parser->get().method() != http::verb::head;
  socket.send(concat(headOf(status, type, true), headers, "Content-Length: ", body.size(),
                     "\r\n\r\n", wantsBody ? body : ""));
}

/// For HTTP/1.0, which proxies still speak, the end of the connection is the end of the stream.
void Exchange::beginStream(std::string_view type) {
  streaming = true;
  socket.send(concat(headOf(200, type, takesChunks()),
                     takesChunks() ? "Transfer-Encoding: chunked\r\n" : "",
                     "Cache-Control: no-cache\r\nX-Accel-Buffering: no\r\n\r\n"));
}

void Exchange::stream(std::string_view bytes) {
  if (!bytes.empty())
    socket.send(takesChunks() ? concat(std::hex, bytes.size(), "\r\n", bytes, "\r\n")
                              : std::string(bytes));
}

void Exchange::endStream(std::string_view lastBytes) {
  stream(lastBytes);
  if (takesChunks())
    socket.send("0\r\n\r\n");
}

std::string percentDecoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool isEscape = text.size() >= 3 && text[0] == '%' &&
                          std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
    decoded += isEscape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(isEscape ? 3 : 1);
  }
  return decoded;
}

} // namespace ingot::serve
