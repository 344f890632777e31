/* Usage: hidden MODEL.so TEXT
 * Prints the last hidden state of each of the text's tokens, one a line. */
#include <ingot.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(IngotStatus status) {
  if (status == INGOT_OK)
    return;
  fprintf(stderr, "%s\n", ingot_last_error());
  exit(2);
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  IngotModel *model = NULL;
  IngotEngine *engine = NULL;
  IngotTokens *tokens = NULL;
  IngotModelInfo info = {.size = sizeof info};
  const IngotEngineOptions steps = {.size = sizeof steps, .threads = 1, .batch_rows = 5};
  const IngotRequestOptions options = {.size = sizeof options,
                                       .flags = INGOT_REQUEST_SCORE | INGOT_REQUEST_HIDDEN_STATES};
  uint64_t request = 0;
  check(ingot_model_open(argv[1], NULL, &model));
  check(ingot_model_info(model, &info));
  check(ingot_engine_create(model, &steps, &engine));
  check(ingot_tokenize_for_embedding(model, argv[2], strlen(argv[2]), &tokens));
  check(ingot_engine_submit(engine, ingot_tokens_data(tokens), ingot_tokens_count(tokens), &options,
                            &request));
  for (IngotEvent event = {.size = sizeof event}; event.kind != INGOT_EVENT_FINISHED;) {
    check(ingot_engine_next_event(engine, &event));
    if (event.kind == INGOT_EVENT_NONE)
      check(ingot_engine_step(engine));
    for (uint32_t at = 0; event.hidden && at < info.hidden_size; ++at)
      printf("%g%c", event.hidden[at], at + 1 == info.hidden_size ? '\n' : ' ');
  }
  return 0;
}
