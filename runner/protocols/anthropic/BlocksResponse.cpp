// The answer of /v1/messages: a list of blocks. In a stream, each starts, grows and stops before
// the next. A call is held back until it is whole, since a client cannot take one that is not JSON.
#include "runner/protocols/anthropic/Anthropic.h"
#include "runtime/support/Text.h"

namespace ingot::serve {
namespace {

/// With `isEmpty`, as a stream starts it.
std::string jsonOf(const Part &block, bool isEmpty) {
  if (block.isOfCall())
    return concat(R"({"type":"tool_use","id":)", literal("toolu_" + block.callId), R"(,"name":)",
                  literal(block.name), R"(,"input":)", isEmpty ? "{}" : block.text, "}");
  return concat(block.kind == INGOT_PART_TEXT ? R"({"type":"text","text":)"
                                              : R"({"type":"thinking","signature":"","thinking":)",
                literal(isEmpty ? "" : block.text), "}");
}

/// `input_tokens` leaves out what came from the cache.
std::string jsonOf(const Usage &usage) {
  return concat(R"("usage":{"input_tokens":)", usage.promptTokens - usage.reusedTokens,
                R"(,"cache_creation_input_tokens":0,"cache_read_input_tokens":)",
                usage.reusedTokens, R"(,"output_tokens":)", usage.newTokens,
                R"(,"output_tokens_details":{"thinking_tokens":)", usage.reasoningTokens, "}}");
}

class BlocksResponse : public Response {
public:
  BlocksResponse(const Completion &completion, const ServedModel &served, Output &out,
                 bool showsThinking)
      : completion(completion), served(served), out(out), showsThinking(showsThinking) {}

  void whole(std::span<const Delta> choices, const Usage &usage) override {
    deltaEvent(0, choices[0]);
    out << message(usage);
  }

  void firstEvents() override {
    event("message_start", R"(,"message":)",
          message({.promptTokens = completion.prompts[0].tokens.size()}));
  }

  void deltaEvent(size_t, const Delta &delta) override {
    for (const Part &part : delta.parts) {
      if (part.kind == INGOT_PART_BROKEN_CALL) {
        heldCall.reset();
      } else if (part.kind == INGOT_PART_ARGUMENTS) {
        heldCall.value().text += part.text;
      } else {
        releaseCall();
        if (part.kind == INGOT_PART_CALL)
          heldCall = part;
        else
          append(part);
      }
    }
    if (delta.ending == Ending::None)
      return;
    releaseCall();
    close();
    const std::string_view reason = reasonOf(delta.ending);
    stop = concat(R"("stop_reason":)", literal(reason), R"(,"stop_sequence":)",
                  reason == "stop_sequence" ? literal(delta.stopString) : "null");
  }

  void lastEvents(const Usage &usage) override {
    event("message_delta", R"(,"delta":{)", stop, "},", jsonOf(usage));
    event("message_stop");
  }

  void fail(const Refusal &refusal) override {
    out << concat("event: error\ndata: ", anthropic().errorJson(refusal), "\n\n");
  }

  std::string_view keepAliveEvent() const override {
    return "event: ping\ndata: {\"type\":\"ping\"}\n\n";
  }

private:
  const char *reasonOf(Ending ending) const {
    const Prompt &prompt = completion.prompts[0];
    if (ending == Ending::Length)
      return prompt.tokens.size() + prompt.newTokens < served.maxTokens
                 ? "max_tokens"
                 : "model_context_window_exceeded";
    if (std::ranges::any_of(blocks, &Part::isOfCall))
      return "tool_use";
    return ending == Ending::StopString ? "stop_sequence" : "end_turn";
  }

  /// One that was cut off is dropped, and the reason for stopping says so.
  void releaseCall() {
    if (const std::optional<Part> call = std::exchange(heldCall, std::nullopt);
        call && Json::accept(call->text))
      append(*call);
  }

  void append(const Part &part) {
    if (part.isOfCall() || blocks.empty() || blocks.back().kind != part.kind) {
      close();
      blocks.push_back({part.kind, "", part.name, part.callId});
      blockEvent("start", R"(,"content_block":)", jsonOf(part, /*isEmpty=*/true));
    }
    if (part.kind == INGOT_PART_REASONING && !showsThinking)
      return;
    blocks.back().text += part.text;
    const char *prose = part.kind == INGOT_PART_TEXT ? R"("text_delta","text":)"
                                                     : R"("thinking_delta","thinking":)";
    blockEvent("delta", R"(,"delta":{"type":)",
               part.isOfCall() ? R"("input_json_delta","partial_json":)" : prose,
               literal(part.text), "}");
  }

  void close() {
    if (blocks.empty())
      return;
    // Clients take thinking for complete once it has a signature, though ours signs nothing.
    if (blocks.back().kind == INGOT_PART_REASONING)
      blockEvent("delta", R"(,"delta":{"type":"signature_delta","signature":""})");
    blockEvent("stop");
  }

  template <typename... Members>
  void blockEvent(std::string_view stage, const Members &...members) {
    event(concat("content_block_", stage), R"(,"index":)", blocks.size() - 1, members...);
  }

  template <typename... Members>
  void event(std::string_view type, const Members &...members) {
    if (completion.stream)
      out << concat("event: ", type, "\ndata: ", R"({"type":)", literal(type), members..., "}\n\n");
  }

  std::string message(const Usage &usage) const {
    return concat(R"({"id":)", literal(id), R"(,"type":"message","role":"assistant","model":)",
                  literal(served.name), R"(,"content":[)",
                  listed(blocks, [](const Part &block) { return jsonOf(block, false); }), "],",
                  stop, ",", jsonOf(usage), "}");
  }

  const Completion &completion;
  const ServedModel &served;
  Output &out;
  const bool showsThinking;
  const std::string id = randomId("msg_");
  std::vector<Part> blocks;
  std::optional<Part> heldCall;
  std::string stop = R"("stop_reason":null,"stop_sequence":null)";
};

} // namespace

std::unique_ptr<Response> makeBlocksResponse(const Completion &completion,
                                             const ServedModel &served, Output &out,
                                             bool showsThinking) {
  return std::make_unique<BlocksResponse>(completion, served, out, showsThinking);
}

} // namespace ingot::serve
