// The answer of /v1/responses: a list of items. In a stream, each is added, grows and is done
// before the next, and the last event repeats them all.
#include "runner/protocols/openai/OpenAi.h"

#include <ctime>

namespace ingot::serve {
namespace {

struct Item : Part {
  std::string id;
  const char *status = "in_progress";
  bool isBroken = false;
};

/// The one part of a message or of reasoning.
std::string contentOf(const Item &item) {
  return concat(item.kind == INGOT_PART_TEXT
                    ? R"({"type":"output_text","annotations":[],"logprobs":[],)"
                    : R"({"type":"reasoning_text",)",
                R"("text":)", literal(item.text), "}");
}

std::string jsonOf(const Item &item) {
  const std::string opening =
      concat(R"({"id":)", literal(item.id), R"(,"status":)", literal(item.status), ",");
  if (item.isOfCall())
    return concat(opening, R"("type":"function_call","call_id":)", literal(item.callId),
                  R"(,"name":)", literal(item.name), R"(,"arguments":)", literal(item.text), "}");
  return concat(opening,
                item.kind == INGOT_PART_TEXT ? R"("type":"message","role":"assistant")"
                                             : R"("type":"reasoning","summary":[])",
                R"(,"content":[)", item.text.empty() ? "" : contentOf(item), "]}");
}

std::string jsonOf(const Usage &usage) {
  return concat(R"({"input_tokens":)", usage.promptTokens,
                R"(,"input_tokens_details":{"cached_tokens":)", usage.reusedTokens,
                R"(,"cache_write_tokens":0},"output_tokens":)", usage.newTokens,
                R"(,"output_tokens_details":{"reasoning_tokens":)", usage.reasoningTokens,
                R"(},"total_tokens":)", usage.promptTokens + usage.newTokens, "}");
}

class ItemsResponse : public Response {
public:
  ItemsResponse(const Completion &completion, const ServedModel &served, Output &out,
                std::string_view repeated)
      : completion(completion), out(out),
        opening(concat(R"({"id":)", literal(randomId("resp_")),
                       R"(,"object":"response","created_at":)", std::time(nullptr), R"(,"model":)",
                       literal(served.name), R"(,"store":false,"temperature":)",
                       completion.sampling.temperature, R"(,"top_p":)", completion.sampling.top_p,
                       ",", repeated)) {}

  void whole(std::span<const Delta> choices, const Usage &usage) override {
    deltaEvent(0, choices[0]);
    out << response(&usage);
  }

  void firstEvents() override {
    for (const char *type : {"created", "in_progress"})
      event(type, R"("response":)", response());
  }

  void deltaEvent(size_t, const Delta &delta) override {
    for (const Part &part : delta.parts) {
      if (part.kind == INGOT_PART_BROKEN_CALL) {
        items.back().isBroken = true;
        continue;
      }
      if (part.kind != INGOT_PART_ARGUMENTS &&
          (part.isOfCall() || items.empty() || items.back().kind != part.kind))
        open(part);
      items.back().text += part.text;
      if (!part.text.empty())
        textEvent(".delta", R"("delta":)" + literal(part.text));
    }
    if (delta.ending != Ending::None) {
      status = delta.ending == Ending::Length ? "incomplete" : "completed";
      close(status);
    }
  }

  void lastEvents(const Usage &usage) override {
    event(status, R"("response":)", response(&usage));
  }

  void fail(const Refusal &refusal) override {
    status = "failed";
    items.clear();
    error = concat(R"({"code":)",
                   refusal.status == 429 ? R"("rate_limit_exceeded")" : R"("server_error")",
                   R"(,"message":)", literal(refusal.what()), "}");
    event(status, R"("response":)", response());
  }

private:
  void open(const Part &part) {
    close("completed");
    const char *prefix = part.kind == INGOT_PART_TEXT ? "msg_" : "rs_";
    const Item &item = items.emplace_back(
        Item{{part.kind, "", part.name, part.callId}, randomId(part.isOfCall() ? "fc_" : prefix)});
    itemEvent("output_item.added");
    if (!item.isOfCall())
      event("content_part.added", place(), R"("part":)", contentOf(item));
  }

  void close(const char *itemStatus) {
    if (items.empty())
      return;
    Item &item = items.back();
    item.status = item.isBroken ? "incomplete" : itemStatus;
    if (item.isOfCall()) {
      textEvent(".done",
                concat(R"("name":)", literal(item.name), R"(,"arguments":)", literal(item.text)));
    } else {
      textEvent(".done", R"("text":)" + literal(item.text));
      event("content_part.done", place(), R"("part":)", contentOf(item));
    }
    itemEvent("output_item.done");
  }

  /// Says which item an event is about, which is always the latest.
  std::string place() const {
    return concat(R"("item_id":)", literal(items.back().id), R"(,"output_index":)",
                  items.size() - 1, items.back().isOfCall() ? "," : R"(,"content_index":0,)");
  }

  void itemEvent(std::string_view type) {
    event(type, R"("output_index":)", items.size() - 1, R"(,"item":)", jsonOf(items.back()));
  }

  void textEvent(std::string_view stage, const std::string &members) {
    if (items.back().kind == INGOT_PART_TEXT)
      event(concat("output_text", stage), place(), members, R"(,"logprobs":[])");
    else
      event(concat(items.back().isOfCall() ? "function_call_arguments" : "reasoning_text", stage),
            place(), members);
  }

  template <typename... Members>
  void event(std::string_view type, const Members &...members) {
    if (completion.stream)
      out << concat("event: response.", type, "\ndata: ", R"({"type":"response.)", type,
                    R"(","sequence_number":)", events++, ",", members..., "}\n\n");
  }

  std::string response(const Usage *usage = nullptr) const {
    std::string text = concat(
        opening, R"(,"status":)", literal(status), R"(,"error":)", error,
        R"(,"incomplete_details":)",
        std::string_view(status) == "incomplete" ? R"({"reason":"max_output_tokens"})" : "null",
        R"(,"usage":)", usage ? jsonOf(*usage) : "null", R"(,"output":[)");
    for (const Item &item : items)
      text.append(&item == items.data() ? "" : ",").append(jsonOf(item));
    return text + "]}";
  }

  const Completion &completion;
  Output &out;
  const std::string opening;
  std::vector<Item> items;
  const char *status = "in_progress";
  std::string error = "null";
  size_t events = 0;
};

} // namespace

std::unique_ptr<Response> makeItemsResponse(const Completion &completion, const ServedModel &served,
                                            Output &out, std::string_view repeated) {
  return std::make_unique<ItemsResponse>(completion, served, out, repeated);
}

} // namespace ingot::serve
