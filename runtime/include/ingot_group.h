/* libingot: runs a model that `ingot export --tensor-parallel` split, with one process for each of
 * its ranks. docs/parallel.md describes it, and the rules of ingot.h apply.
 *
 * Rank 0 uses the model like any other, with one engine at a time. The other ranks only follow it.
 * The program supplies the one function by which they communicate, so libingot links no MPI. */
#ifndef INGOT_GROUP_H
#define INGOT_GROUP_H

#include "ingot.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What passes between this rank and one other. Either direction may have no bytes. */
typedef struct IngotTransfer {
  const void *send;
  size_t send_bytes;
  void *receive;
  size_t receive_bytes;
} IngotTransfer;

typedef struct IngotGroup {
  uint32_t size;
  uint32_t rank;
  uint32_t ranks;
  /* How many ranks run on this one's cores, itself included. Divides the default of `threads`. */
  uint32_t ranks_sharing_cores;
  /* Carries out transfers[r] with each rank r, all at once, and returns 0 when they are complete.
   * This rank's own is empty. What one rank sends, the other receives in one piece, and in order.
   * It is called only by a thread that is in a function of libingot. Once it has failed, it is not
   * called again, and the program must end the other ranks. */
  int (*exchange)(void *context, const IngotTransfer *transfers);
  /* Must outlive the model and all that is made from it. */
  void *context;
} IngotGroup;

/* For rank 0: ingot_model_open, while every other rank calls ingot_group_follow. It is here, and in
 * ingot_engine_create, that their refusals are reported. */
IngotStatus ingot_group_open(const IngotGroup *group, const char *path,
                             const IngotModelOptions *options, IngotModel **model);

/* For every other rank: opens its own shard of the model at `path`, and computes its part of each
 * step. Returns INGOT_OK once rank 0 has failed to open the model, or has released it and all that
 * was made from it. After a failure, the program must end the other ranks. Of the options, only
 * `variant` matters. With 0 `threads`, it takes its share of the cores. */
IngotStatus ingot_group_follow(const IngotGroup *group, const char *path,
                               const IngotModelOptions *options, uint32_t threads);

#ifdef __cplusplus
}
#endif

#endif
