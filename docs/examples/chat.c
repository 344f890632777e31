/* Usage: chat model.so QUESTION [TOOLS]. Prints the parts of a reply, as they arrive. */
#include <ingot.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) ((call) == INGOT_OK ? 0 : stop(ingot_last_error()))
static int stop(const char *why) { fprintf(stderr, "%s\n", why), exit(2); }

static void printParts(IngotReply *reply) {
  IngotReplyPart part = {.size = sizeof part};
  while (CHECK(ingot_reply_next_part(reply, &part)), part.kind != INGOT_PART_NONE) {
    if (part.kind == INGOT_PART_CALL)
      printf("\ncall of %s: ", part.text);
    else if (part.kind == INGOT_PART_BROKEN_CALL)
      printf("\nnot a call after all: %s", part.text);
    else
      fwrite(part.text, 1, part.text_size, part.kind == INGOT_PART_REASONING ? stderr : stdout);
  }
}

int main(int argc, char **argv) {
  if (argc != 3 && argc != 4)
    stop("usage: chat model.so QUESTION [TOOLS]");
  IngotModel *model;
  IngotChat *chat;
  IngotTokens *prompt;
  IngotGrammar *grammar;
  CHECK(ingot_model_open(argv[1], NULL, &model));
  CHECK(ingot_chat_create(model, &chat));
  IngotChatOptions chatOptions = {.size = sizeof chatOptions, .tools = argv[3]};
  CHECK(ingot_chat_configure(chat, &chatOptions));
  CHECK(ingot_chat_add(chat, "user", argv[2], strlen(argv[2])));
  CHECK(ingot_chat_render(chat, &prompt));
  CHECK(ingot_grammar_from_chat(chat, &grammar));

  IngotEngine *engine;
  IngotReply *reply;
  uint64_t id;
  CHECK(ingot_engine_create(model, NULL, &engine));
  IngotRequestOptions options = {.size = sizeof options, .grammar = grammar};
  CHECK(ingot_engine_submit(engine, ingot_tokens_data(prompt), ingot_tokens_count(prompt), &options,
                            &id));
  IngotReplyOptions replyOptions = {.size = sizeof replyOptions, .chat = chat};
  CHECK(ingot_reply_create(model, &replyOptions, &reply));
  IngotEvent event = {.size = sizeof event};
  while (event.kind != INGOT_EVENT_FINISHED) {
    CHECK(ingot_engine_next_event(engine, &event));
    if (event.kind == INGOT_EVENT_NONE)
      CHECK(ingot_engine_step(engine));
    else if (event.kind == INGOT_EVENT_TOKEN)
      CHECK(ingot_reply_push(reply, event.token));
    printParts(reply);
  }
  if (event.finish_reason == INGOT_FINISH_ERROR)
    stop(event.message);
  CHECK(ingot_reply_finish(reply));
  printParts(reply);
  putchar('\n');

  ingot_reply_destroy(reply);
  ingot_engine_destroy(engine);
  ingot_grammar_destroy(grammar);
  ingot_tokens_destroy(prompt);
  ingot_chat_destroy(chat);
  ingot_model_close(model);
}
