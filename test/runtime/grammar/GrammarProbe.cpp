// Tries grammars for properties.py. It answers each line of JSON with one:
//
//   {"schema": text, "template": name or null, "values": [JSON text], "walks": n, "seed": n}
//   -> {"allowed": [bool], "replies": [JSON text]}, or {"error": message}
//
// With a template, the schema is that of a strict tool, and values and replies are its arguments.
// A walk takes random tokens among those that are allowed; it gives a reply if it finishes.
#include "runtime/grammar/Grammar.h"
#include "runtime/reply/Reply.h"
#include "runtime/reply/ReplyForm.h"
#include "runtime/text/jinja/Json.h"
#include "test/runtime/reply/Fixtures.h"

#include <iostream>
#include <nlohmann/json.hpp>
#include <random>

namespace ingot::testing {
namespace {

using nlohmann::json;

class Probe {
public:
  json answer(const json &request) {
    random.seed(request["seed"].get<unsigned>());
    syntax = nullptr;
    const std::string schema = request["schema"];
    const auto grammar =
        compiler.compile(request["template"].is_null() ? Form::json(schema)
                                                       : formOfCall(request["template"], schema));
    json found = {{"allowed", json::array()}, {"replies", json::array()}};
    for (const std::string value : request["values"])
      found["allowed"].push_back(allows(*grammar, tokensOf(value)));
    for (int count = request["walks"]; count > 0; --count)
      if (const std::optional<Ids> tokens = walk(*grammar))
        found["replies"].push_back(valueOf(*tokens));
    return found;
  }

private:
  Form formOfCall(const std::string &name, const std::string &schema) {
    reply::Conversation conversation(toolTemplate(name), tokenizer);
    conversation.configure(
        {.tools = reply::parseTools(
             R"([{"type": "function", "function": {"name": "f", "strict": true, "parameters": )" +
             schema + "}}]"),
         .requiredTool = "f",
         .variables = {{"enable_thinking", false}}});
    conversation.add({.role = "user", .content = "Hi"});
    syntax = conversation.syntax();
    return reply::formOfReply(conversation).value();
  }

  Ids tokensOf(const std::string &value) const {
    if (!syntax)
      return tokenizer.encode(MarkedText(value, Origin::Outsider));
    const reply::WrittenCall call{"abc123XYZ", "f", jinja::parseJson(value, Origin::Outsider, "")};
    return tokenizer.encode(syntax->format->write({&call, 1}));
  }

  /// What is no call's arguments spoils the JSON.
  std::string valueOf(const Ids &tokens) const {
    reply::Reply reply(tokenizer, {.syntax = syntax});
    for (const int32_t token : tokens)
      reply.push(token);
    reply.finish();
    std::string value;
    while (const std::optional<reply::Part> part = reply.take())
      if (part->kind != reply::Part::Call && part->kind != reply::Part::Reasoning)
        value += part->text;
    return value;
  }

  static bool isSet(std::span<const uint32_t> mask, int32_t id) {
    return (mask[id / 32] >> id % 32) & 1;
  }

  static bool allows(const Grammar &grammar, const Ids &tokens) {
    const auto matcher = grammar.start();
    for (const int32_t id : tokens) {
      if (!isSet(matcher->allowed(), id))
        return false;
      matcher->accept(id);
    }
    return matcher->isComplete();
  }

  std::optional<Ids> walk(const Grammar &grammar) {
    const auto matcher = grammar.start();
    // Some walks end their strings and lists as soon as they may, and others as late.
    const unsigned haste = std::array{0, 5, 30, 60}[random() % 4];
    for (Ids tokens; tokens.size() < 600;) {
      const std::span<const uint32_t> mask = matcher->allowed();
      Ids allowed;
      Ids ending;
      Ids awkward;
      for (int32_t id = 0; id < tokenizer.vocabSize(); ++id) {
        if (!isSet(mask, id))
          continue;
        const std::string_view piece = tokenizer.piece(id);
        allowed.push_back(id);
        if (tokenizer.isControl(id) || piece.find_first_of("\"']}>") != std::string_view::npos)
          ending.push_back(id);
        if (piece.find_first_of("\\059") != std::string_view::npos)
          awkward.push_back(id);
      }
      if (allowed.empty())
        throw std::logic_error("a dead end after " + tokenizer.decode(tokens));
      const unsigned draw = random() % 100;
      const Ids &liked = draw < haste ? ending : awkward;
      const Ids &choices = liked.empty() || (draw >= haste && draw <= 70) ? allowed : liked;
      const int32_t token = choices[random() % choices.size()];
      if (token == stop)
        return tokens;
      matcher->accept(token);
      tokens.push_back(token);
    }
    return std::nullopt;
  }

  const Tokenizer tokenizer =
      vocabularyWith({"<stop>", "\n</parameter>\n", " </parameter>", "\n</function>", R"(\")",
                      R"(\n)", R"(\u00e9)", R"(\ud83d)", R"(\ude42")", R"(": "\)", R"(a\\")"});
  const int32_t stop = tokenizer.findAddedToken("<stop>").value();
  const GrammarCompiler compiler{tokenizer, static_cast<uint32_t>(tokenizer.vocabSize()), {stop}};
  std::shared_ptr<const reply::Syntax> syntax;
  std::mt19937 random;
};

} // namespace
} // namespace ingot::testing

int main() {
  ingot::testing::Probe probe;
  for (std::string line; std::getline(std::cin, line);) {
    nlohmann::json answer;
    try {
      answer = probe.answer(nlohmann::json::parse(line));
    } catch (const std::exception &error) {
      answer = {{"error", error.what()}};
    }
    std::cout << answer.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n'
              << std::flush;
  }
}
