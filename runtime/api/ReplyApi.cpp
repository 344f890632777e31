#include "runtime/api/ChatHandle.h"
#include "runtime/reply/Logprobs.h"
#include "runtime/reply/Reply.h"

using namespace ingot;
using namespace ingot::api;

struct IngotReply {
  std::shared_ptr<const Model> model;
  reply::Reply reply;
  /// What the caller's pointers are into.
  std::optional<reply::Part> latest;
};

namespace {

reply::ReplyOptions optionsOf(const IngotReplyOptions &given, const Model &model) {
  checkFlags(given.flags, INGOT_REPLY_SHOW_CONTROL_TOKENS | INGOT_REPLY_INFILL, "reply");
  if (given.chat && given.chat->model.get() != &model)
    fail("the chat is another model's");
  reply::ReplyOptions options{.syntax = given.chat ? given.chat->conversation.syntax() : nullptr,
                              .prompt = arrayOf(given.prompt, given.prompt_count, "prompt"),
                              .showsControlTokens =
                                  (given.flags & INGOT_REPLY_SHOW_CONTROL_TOKENS) != 0,
                              .fillsGap = (given.flags & INGOT_REPLY_INFILL) != 0};
  for (const IngotString &stop : arrayOf(given.stops, given.stop_count, "stops"))
    options.stops.emplace_back(textOf(stop.data, stop.size, "stops"));
  return options;
}

IngotReplyPart describe(const reply::Part &part) {
  static_assert(INGOT_PART_TEXT + int{reply::Part::BrokenCall} == INGOT_PART_BROKEN_CALL);
  return {.kind = uint32_t{INGOT_PART_TEXT} + part.kind,
          .text = part.text.c_str(),
          .text_size = part.text.size(),
          .call_id = part.kind == reply::Part::Call ? part.callId.c_str() : nullptr};
}

} // namespace

IngotStatus ingot_reply_create(const IngotModel *model, const IngotReplyOptions *options,
                               IngotReply **reply) {
  return guarded([&] {
    const auto &shared = required(model, "model").shared;
    IngotReply *&result = required(reply, "reply");
    const Tokenizer &tokenizer = shared->requireTokenizer();
    result = refusingAs<InvalidArgument>([&] {
      return new IngotReply{shared, {tokenizer, optionsOf(readOptions(options), *shared)}};
    });
  });
}

void ingot_reply_destroy(IngotReply *reply) { delete reply; }

IngotStatus ingot_reply_push(IngotReply *reply, int32_t token) {
  return guarded([&] {
    required(reply, "reply").model->checkFile();
    reply->reply.push(token);
  });
}

IngotStatus ingot_reply_finish(IngotReply *reply) {
  return guarded([&] { required(reply, "reply").reply.finish(); });
}

IngotStatus ingot_reply_next_part(IngotReply *reply, IngotReplyPart *part) {
  return guarded([&] {
    IngotReply &state = required(reply, "reply");
    writeResult(part, "part", [&] {
      state.latest = state.reply.take();
      return state.latest ? describe(*state.latest) : IngotReplyPart{};
    });
  });
}

IngotStatus ingot_reply_info(const IngotReply *reply, IngotReplyInfo *info) {
  return guarded([&] {
    const reply::Reply &state = required(reply, "reply").reply;
    const std::string_view held = state.parts().heldText();
    const std::string_view stop = state.parts().stopString();
    writeResult(info, "info", [&] {
      return IngotReplyInfo{.has_stopped = state.parts().hasStopped(),
                            .calls = static_cast<uint32_t>(state.parts().calls()),
                            .reasoning_tokens = static_cast<uint32_t>(state.reasoningTokens()),
                            .held_text = held.data(),
                            .held_text_size = held.size(),
                            .stop = stop.data(),
                            .stop_size = stop.size()};
    });
  });
}

IngotStatus ingot_logprobs(const float *logits, size_t logit_count, int32_t token, float *logprob,
                           IngotTokenScore *likeliest, size_t likeliest_count) {
  return guarded([&] {
    float &result = required(logprob, "logprob");
    arrayOf(likeliest, likeliest_count, "likeliest");
    result = reply::scoreToken(arrayOf(logits, logit_count, "logits"), token,
                               {likeliest, likeliest_count});
  });
}
