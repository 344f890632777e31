#include "test/fuzz/Requests.h"

#include "runner/http/Origins.h"
#include "runtime/grammar/Grammar.h"
#include "runtime/text/TokenizerCompiler.h"

#include <nlohmann/json.hpp>

#include <random>

namespace ingot {
namespace {

using serve::HttpHeaders;

void writeReply(const Grammar &grammar, const Tokenizer &tokenizer, unsigned seed) {
  std::minstd_rand random(seed);
  const auto matcher = grammar.start();
  std::string reply;
  while (reply.size() < 200 && !matcher->isComplete()) {
    const std::span<const uint32_t> mask = matcher->allowed();
    std::vector<int32_t> allowed;
    for (int32_t id = 0; id < tokenizer.vocabSize(); ++id)
      if ((mask[id / 32] >> id % 32 & 1) != 0)
        allowed.insert(allowed.end(), tokenizer.piece(id) == "\"" ? 100 : 1, id);
    if (allowed.empty())
      throw std::logic_error("nothing can follow " + reply);
    const int32_t token = allowed[random() % allowed.size()];
    matcher->accept(token);
    reply += tokenizer.piece(token);
  }
  if (matcher->isComplete() && !nlohmann::json::accept(reply))
    throw std::logic_error("this is not JSON: " + reply);
}

struct Headers final : serve::Exchange {
  std::string_view header(std::string_view name) const override {
    return name == "Host" ? host : origin;
  }
  std::string_view method() const override { return "OPTIONS"; }
  std::string_view path() const override { return "/"; }
  std::string peer() const override { return ""; }
  void readHead() override {}
  void readBody(const std::function<void(std::string_view)> &) override {}
  void addHeader(std::string_view, std::string_view) override {}
  void respond(int, const HttpHeaders &, std::string_view) override {}
  void begin(const HttpHeaders &) override {}
  void write(std::string_view) override {}
  void end(std::string_view) override {}
  bool hasBegun() const override { return false; }
  bool isAbandoned() override { return false; }

  std::string_view host;
  std::string_view origin;
};

std::string_view takeLine(std::string_view &text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

} // namespace

void useSchema(std::string_view schema) {
  static const std::string Blob = compileTokenizerFile("llama3.json");
  static const Tokenizer Vocabulary(Blob);
  static const GrammarCompiler Compiler(Vocabulary, Vocabulary.vocabSize(), {});
  const std::string text(schema);
  const Form form = schema.size() % 2 == 0 ? Form::json(text) : Form::lenientJson(text, "a tool");
  writeReply(*Compiler.compile(form), Vocabulary, schema.size());
}

void useOrigins(std::string_view lines) {
  const serve::Origins origins({serve::canonicalOrigin(takeLine(lines))}, "127.0.0.1", true);
  Headers request;
  request.host = takeLine(lines);
  request.origin = lines;
  origins.admit(request);
  origins.answerPreflight(request);
}

} // namespace ingot
