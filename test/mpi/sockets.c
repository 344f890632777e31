/* Usage: sockets MODEL.so RANKS, where RANKS is 1 or 2. Prints tokens and failures. */
#define _POSIX_C_SOURCE 200809L
#include <ingot_group.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int ends[2];
static int rank;

/* Both may send before they receive, since a tiny model's messages fit in a socket's buffer. */
static int exchange(void *context, const IngotTransfer *transfers) {
  const IngotTransfer *t = &transfers[1 - rank];
  const int end = ((int *)context)[rank];
  return (t->send_bytes &&
          send(end, t->send, t->send_bytes, MSG_NOSIGNAL) != (ssize_t)t->send_bytes) ||
         (t->receive_bytes &&
          recv(end, t->receive, t->receive_bytes, MSG_WAITALL) != (ssize_t)t->receive_bytes);
}

static int failed(IngotStatus status) {
  if (status != INGOT_OK)
    puts(ingot_last_error());
  fflush(stdout);
  return status != INGOT_OK;
}

static void generate(IngotEngine *engine) {
  const int32_t prompt[] = {1, 200, 7};
  const IngotRequestOptions options = {
      .size = sizeof options, .flags = INGOT_REQUEST_IGNORE_STOP, .max_new_tokens = 8};
  IngotEvent event = {.size = sizeof event};
  uint64_t request = 0;
  if (failed(ingot_engine_submit(engine, prompt, 3, &options, &request)))
    return;
  for (int step = 0; step < 8; ++step) {
    if (failed(ingot_engine_step(engine)) || failed(ingot_engine_next_event(engine, &event)))
      return;
    printf("%s %d%s", step == 0 ? "tokens:" : "", event.token, step == 7 ? "\n" : "");
  }
}

int main(int argc, char **argv) {
  if (argc != 3 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
    return 1;
  const int ranks = atoi(argv[2]);
  rank = ranks == 2 && fork() == 0;
  close(ends[1 - rank]);
  const IngotGroup group = {
      .size = sizeof group, .rank = rank, .ranks = ranks, .exchange = exchange, .context = ends};
  if (rank == 1)
    return failed(ingot_group_follow(&group, argv[1], NULL, 1));

  IngotModel *model = NULL;
  IngotEngine *engine = NULL;
  IngotEngine *second = NULL;
  if (failed(ingot_group_open(&group, argv[1], NULL, &model)) ||
      failed(ingot_engine_create(model, NULL, &engine)))
    return 1;
  generate(engine);
  if (ranks == 2) {
    failed(ingot_engine_create(model, NULL, &second));
    ingot_engine_destroy(engine);
    if (failed(ingot_engine_create(model, NULL, &engine)))
      return 1;
    generate(engine);
    /* Rank 1 is left waiting for its next order until the socket is closed. */
    const int kept = ends[0];
    ends[0] = -1;
    generate(engine);
    close(kept);
    wait(NULL);
  }
  ingot_engine_destroy(engine);
  ingot_model_close(model);
  return 0;
}
