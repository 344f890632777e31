/* The contract between an exported model and the runtime: all that the two share.
 *
 * A model is an ELF shared object with one note, the manifest, and one exported function, which
 * returns the table of stages. Structs begin with their size and grow only at their end; a reader
 * takes the fields past a struct's size as zero. Everything is little-endian and 64-bit. */
#ifndef INGOT_ABI_H
#define INGOT_ABI_H

#include <stdint.h>

/* Raised only when a runtime of the previous version could not run the file correctly. */
#define INGOT_FORMAT_VERSION 2
#define INGOT_NOTE_NAME "Ingot"
#define INGOT_NOTE_MANIFEST 1
#define INGOT_QUERY_SYMBOL "ingot_query"
/* The alignment of the arena, the KV cache and each thread's scratch memory. */
#define INGOT_ALIGNMENT 64
/* The file is checked in chunks of so many bytes, counted from its start. */
#define INGOT_CHUNK_BYTES 65536

enum IngotFloatType { INGOT_F32 = 0, INGOT_F16 = 1, INGOT_BF16 = 2 };

/* A runtime refuses a model with a kind of stage that it does not know. */
enum IngotStageKind { INGOT_STAGE_CPU = 0, INGOT_STAGE_GPU = 1, INGOT_STAGE_COLLECTIVE = 2 };

/* How the hidden states of a text become its embedding. A runtime refuses to embed with a kind that
 * it does not know, and still generates. */
enum IngotPooling {
  INGOT_POOLING_NONE = 0, /* the checkpoint asks for one that Ingot lacks */
  INGOT_POOLING_LAST = 1,
  INGOT_POOLING_FIRST = 2,
  INGOT_POOLING_MAX = 3,
  INGOT_POOLING_MEAN = 4,
  INGOT_POOLING_SQRT_MEAN = 5,    /* the sum, over the root of the count */
  INGOT_POOLING_WEIGHTED_MEAN = 6 /* position p weighs p + 1 */
};

/* Bytes of the file, counted from its start. Absent when `size` is 0. */
typedef struct IngotExtent {
  uint64_t offset;
  uint64_t size;
} IngotExtent;

/* A runtime refuses a model with a kind of pool that it does not know. */
enum IngotPoolKind {
  /* Keys and values of every position. */
  INGOT_POOL_FULL = 0,
  /* Keys and values that a row reads only for its latest `window` positions, its own included. A
   * kernel never reads the table's entry for a block that lies wholly before them. */
  INGOT_POOL_SLIDING = 1
};

/* Layers that keep the state of a sequence in the same way, and share one block table for it.
 *
 * The KV cache is an array of pages. A page holds kv_block_positions positions of one pool, and has
 * kv_block_bytes / (the number of pools) bytes. So that any page can serve any pool, a kind with
 * many layers is split over several pools. */
typedef struct IngotPool {
  uint32_t size;
  uint32_t kind;   /* IngotPoolKind */
  uint32_t window; /* 0 unless it slides */
} IngotPool;

/* A matrix of which a stage reads only some parts, so that a part need not be checked until a step
 * uses it. The ids that name the parts are the stage's experts if it has any, and otherwise the
 * step's tokens. An id lies in part (id - first_id) / ids_per_part, or in none. */
typedef struct IngotSparseRead {
  uint32_t size;
  uint32_t stage; /* an index into IngotProgram.stages */
  uint32_t first_id;
  uint32_t ids_per_part;
  uint64_t parts;
  uint64_t offset; /* of the first part, within the weights */
  uint64_t part_stride;
  uint64_t part_bytes;
} IngotSparseRead;

/* The descriptor of the note. It holds no pointer, so it is checked before any code is loaded. */
typedef struct IngotManifest {
  uint32_t size;
  uint32_t format_version;
  uint64_t file_size;
  /* Identifies this export. IngotProgram repeats it, which exposes a stale dlopen handle. */
  uint64_t identity;
  uint32_t machine; /* ELF e_machine */
  uint32_t vocab_size;
  uint32_t context_length;
  uint32_t max_rows;    /* in one step */
  uint32_t logits_type; /* IngotFloatType */
  uint32_t kv_block_positions;
  uint64_t kv_block_bytes; /* of so many positions in all layers: a page of each pool */
  /* The arena is zeroed once, and its pages need be committed only when touched. */
  uint64_t arena_bytes;
  uint64_t scratch_bytes; /* for each thread */
  /* After a step, the logits of wanted[i] are at arena + logits_offset + i * logits_stride. */
  uint64_t logits_offset;
  uint64_t logits_stride;
  /* Text, one line for each variant of the code, best first: its name, a colon, and the
   * features that it needs, separated by commas. A CPU's are in LLVM's spelling. A GPU's are sm_NN
   * (it runs a cubin for sm_NN), compute_NN (it runs PTX) and cuda_NN (the driver's least version).
   */
  IngotExtent variants;
  IngotExtent weights;
  IngotExtent tokenizer;     /* compiled: runtime/text */
  IngotExtent chat_template; /* Jinja source */
  IngotExtent stop_ids;      /* int32_t each */
  /* JSON for `ingot inspect` and `ingot diff`: the recipe, the tensors and their digests, and the
   * buffers that each stage writes. Running a model does not need it. */
  IngotExtent description;
  /* All 0 unless the file is one shard of a split model. Each shard has the whole vocab_size. */
  uint32_t rank;
  uint32_t ranks;
  uint64_t group_identity; /* the same in the shards of one export */
  /* Only in files without `digests`. uint64_t: the XXH3-64 of all bytes before it. */
  IngotExtent checksum;
  /* The end of `weights` that is only looked up, a few rows in a step: see IngotStage. */
  uint64_t lookup_bytes;
  /* IngotPool each. Format 1 has none here, and is one full pool. */
  IngotExtent pools;
  /* JSON: what the checkpoint recommends for sampling, by the names of IngotRequestOptions. */
  IngotExtent sampling;
  /* After a step, the last hidden state of wanted[i], which is what the head reads, is hidden_size
   * floats at arena + hidden_offset + i * hidden_stride. The size is 0 if the model keeps none. */
  uint64_t hidden_offset;
  uint64_t hidden_stride;
  uint32_t hidden_size;
  uint32_t pooling;             /* IngotPooling */
  uint32_t normalizes;          /* not 0: an embedding is scaled to length 1 */
  uint32_t lacks_head;          /* not 0: the checkpoint only embeds, and the logits mean nothing */
  IngotExtent embedding_prefix; /* text to put before one that is embedded */
  IngotExtent embedding_suffix; /* int32_t each: tokens to put after it */
  /* The IngotManifest of a small model that guesses this one's tokens. Its extents count from the
   * start of this file, and it has the same variants. */
  IngotExtent draft;
  /* int32_t each. If it is there, a row of logits has only these tokens', in this order. */
  IngotExtent logit_ids;
  /* Of one sequence's recurrent state in all layers; 0 if the model has none. */
  uint64_t state_bytes;
  IngotExtent tool_template; /* Jinja source, for chats with tools, if that is another */
  /* JSON: what the templates expect, and the format of calls. Without it, they are probed. */
  IngotExtent chat_conventions;
  /* It ends the file. uint64_t each: the XXH3-64 of every chunk before it, of which the last may be
   * short. A draft's manifest has none: these cover its weights too. */
  IngotExtent digests;
  IngotExtent sparse_reads; /* IngotSparseRead each */
} IngotManifest;

/* One batch. Rows of one sequence are adjacent, at consecutive positions, and every earlier
 * position that they read is in the cache. Kernels check none of this: the runtime does. */
typedef struct IngotStep {
  uint32_t size;
  uint32_t rows;               /* 1 to max_rows */
  uint32_t wanted_rows;        /* 0 to rows */
  uint32_t block_table_stride; /* entries from one sequence's table to the next */
  const int32_t *tokens;       /* [rows] */
  const int32_t *positions;    /* [rows] */
  const int32_t *sequences;    /* [rows], each an index into block_tables */
  const int32_t *wanted;       /* [wanted_rows]: the rows that get logits */
  /* Those of the stage's pool. Position p of sequence s is in the page numbered
   * block_tables[s * block_table_stride + p / kv_block_positions]. */
  const int32_t *block_tables;
  void *kv_cache; /* the pages; unwritten slots may hold NaN */
  void *arena;
  const void *weights; /* IngotProgram.weights */
  /* Recurrent states, of state_bytes each, are in numbered slots. The first row of sequence s
   * starts from the slot state_sources[s], or from zeros if that is -1. The state after row r is
   * written to the slot state_targets[r], unless that is -1. No slot is the target of one sequence
   * and the source of another. */
  void *states;
  const int32_t *state_sources;
  const int32_t *state_targets;
  /* The threads that will share each stage. It decides how the work is cut into tasks, and changes
   * no result. */
  uint64_t workers;
} IngotStep;

/* The tasks of a stage are independent, and give the same bits on any thread in any order. Tasks
 * with adjacent numbers read adjacent memory, so a thread should take a contiguous run. */
typedef struct IngotKernel {
  /* May be 0. A stage of 1 task is too small to be worth waking a thread for. */
  int64_t (*count_tasks)(const IngotStep *step);
  void (*run_tasks)(const IngotStep *step, const int64_t *arguments, int64_t begin, int64_t end,
                    void *scratch);
} IngotKernel;

/* A step, as GPU kernels read it: one of these for each row, and the block tables further on.
 * Each pool has its own of both. */
typedef struct IngotGpuRow {
  int32_t token;
  int32_t position;
  int32_t block_table; /* where its sequence's starts, in int32_t from the first IngotGpuRow */
  int32_t wanted;      /* IngotStep.wanted, at this index */
} IngotGpuRow;

/* A GPU kernel takes the addresses of the IngotGpuRows, the weights, the arena and the KV cache,
 * then n, the number of rows that its stage works on, and then the stage's arguments. All have 64
 * bits. It is launched if least_rows <= n <= most_rows, in a grid of
 * (ceil(n / rows_per_block), blocks_y, blocks_z). */
typedef struct IngotLaunch {
  uint32_t size;
  uint32_t only_wanted_rows;
  const char *kernel;
  uint32_t least_rows;
  uint32_t most_rows;
  uint32_t rows_per_block;
  uint32_t blocks_y;
  uint32_t blocks_z;
  uint32_t threads;
} IngotLaunch;

enum IngotCollectiveKind {
  /* Every rank's output is the sum of all ranks' inputs, in f32 and in the order of the ranks. */
  INGOT_COLLECTIVE_ALL_REDUCE = 0,
  /* Each row of rank 0's output is that row of all ranks' inputs, side by side. */
  INGOT_COLLECTIVE_GATHER = 1
};

/* A stage that the runtime carries out with the other ranks, which all have the same ones in the
 * same order. Its input and output are rows in the arena. All is in bytes. */
typedef struct IngotCollective {
  uint32_t size;
  uint32_t kind; /* IngotCollectiveKind */
  uint64_t input_offset;
  uint64_t input_stride;
  uint64_t output_offset;
  uint64_t output_stride;    /* in a sum, the same as the input's */
  uint64_t output_row_bytes; /* without padding */
  const uint64_t *cuts;      /* to gather: [ranks + 1]; rank r's part of a row starts at cuts[r] */
} IngotCollective;

/* A stage starts once every task of the one before it has finished. */
typedef struct IngotStage {
  uint32_t size;
  uint32_t kind;              /* IngotStageKind */
  const char *name;           /* such as "layers.3.qkv" */
  const char *ops;            /* the labels of the ops fused into it, separated by spaces */
  const int64_t *arguments;   /* where its buffers and weights are; private to its kernel */
  const IngotKernel *kernels; /* one for each variant, in the manifest's order */
  /* Its work, for profiles. A row that attends to n positions, at most `window` unless that is 0,
   * does macs_per_row + n * macs_per_position; a sequence reads n * bytes_per_position. */
  uint64_t weight_bytes;
  uint64_t macs_per_row;
  uint64_t macs_per_position;
  uint64_t bytes_per_position;
  uint32_t window;
  uint32_t only_wanted_rows;
  /* A GPU stage has these in place of `kernels`. */
  const IngotLaunch *const *launches;
  uint32_t launch_count;
  uint32_t argument_count;
  /* A collective stage has this in place of `kernels`. */
  const IngotCollective *collective;
  /* An index into the manifest's `pools`; 0 if it has no state. */
  uint32_t pool;
  /* Not 0 if it reads the manifest's lookup_bytes. In format 1, the stage "embedding" does. */
  uint32_t reads_lookups;
  /* Unless `experts` is 0, weight_bytes are those of so many, of which each row reads
   * experts_per_row. Their numbers, or -1, are floats at arena + route_offset + row * route_stride,
   * until the next stage starts. */
  uint32_t experts;
  uint32_t experts_per_row;
  uint64_t route_offset;
  uint64_t route_stride;
  /* For profiles: the bytes of recurrent state that it reads for each sequence. */
  uint64_t state_bytes;
  /* A hint, or 0: its tasks go in order through the weight_bytes that end at this offset. */
  uint64_t weights_end;
} IngotStage;

typedef struct IngotProgram {
  uint32_t size;
  uint32_t stage_count;
  uint64_t identity;
  const IngotStage *const *stages;
  const void *weights;
  /* If the stages are for a GPU, one for each variant: a cubin, or PTX that ends in a zero byte. */
  const void *const *gpu_code;
  /* That of the manifest's `draft`. Its `identity` is 0, and its `weights` null: they are
   * mapped from the file. */
  const struct IngotProgram *draft;
} IngotProgram;

/* INGOT_QUERY_SYMBOL. Returns null if `runtime_format_version` is older than the model's. */
typedef const IngotProgram *(*IngotQuery)(uint32_t runtime_format_version);

#endif
