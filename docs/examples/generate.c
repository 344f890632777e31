/* Usage: generate model.so PROMPT. Prints a greedy continuation of 20 tokens. */
#include <ingot.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) ((call) == INGOT_OK ? 0 : stop(ingot_last_error()))
static int stop(const char *why) { fprintf(stderr, "%s\n", why), exit(2); }

int main(int argc, char **argv) {
  if (argc != 3)
    stop("usage: generate model.so PROMPT");
  IngotModel *model;
  IngotEngine *engine;
  IngotTokens *prompt;
  CHECK(ingot_model_open(argv[1], NULL, &model));
  CHECK(ingot_engine_create(model, NULL, &engine));
  CHECK(ingot_tokenize(model, argv[2], strlen(argv[2]), INGOT_TOKENIZE_ADD_BOS, &prompt));
  IngotRequestOptions options = {.size = sizeof options, .max_new_tokens = 20};
  uint64_t id;
  CHECK(ingot_engine_submit(engine, ingot_tokens_data(prompt), ingot_tokens_count(prompt), &options,
                            &id));
  IngotEvent event = {.size = sizeof event};
  while (event.kind != INGOT_EVENT_FINISHED) {
    const char *bytes;
    size_t size;
    CHECK(ingot_engine_next_event(engine, &event));
    if (event.kind == INGOT_EVENT_NONE) {
      CHECK(ingot_engine_step(engine));
    } else if (event.kind == INGOT_EVENT_TOKEN) {
      CHECK(ingot_token_bytes(model, event.token, &bytes, &size));
      fwrite(bytes, 1, size, stdout);
    }
  }
  if (event.finish_reason == INGOT_FINISH_ERROR)
    stop(event.message);
  ingot_tokens_destroy(prompt);
  ingot_engine_destroy(engine);
  ingot_model_close(model);
}
