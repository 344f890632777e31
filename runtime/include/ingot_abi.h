/* The contract between an exported model and the runtime: all that the two share.
 *
 * A model is an ELF shared object with one note, the manifest, and one exported function, which
 * returns the stages of its entries. An entry is a named function of one batch, with ports for what
 * goes in and what comes out. Structs begin with their size and grow only at their end; a
 * reader takes the fields past a struct's size as zero. Everything is little-endian and 64-bit. */
#ifndef INGOT_ABI_H
#define INGOT_ABI_H

#include <stdint.h>

/* Raised only when a runtime of the previous version could not run the file correctly. */
#define INGOT_FORMAT_VERSION 3
#define INGOT_NOTE_NAME "Ingot"
#define INGOT_NOTE_MANIFEST 1
#define INGOT_QUERY_SYMBOL "ingot_query"
/* The alignment of the arena, the KV cache and each thread's scratch memory. */
#define INGOT_ALIGNMENT 64
/* The file is checked in chunks of so many bytes, counted from its start. */
#define INGOT_CHUNK_BYTES 65536

enum IngotFloatType { INGOT_F32 = 0, INGOT_F16 = 1, INGOT_BF16 = 2 };

/* The element of a port of ids. */
enum { INGOT_I32 = 3 };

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
 * uses it. The ids that name the parts are the stage's experts if it has any, or those of a
 * port, and otherwise the step's tokens. An id lies in part (id - first_id) / ids_per_part, or in
 * none. */
typedef struct IngotSparseRead {
  uint32_t size;
  uint32_t stage; /* an index into IngotProgram.stages */
  uint32_t first_id;
  uint32_t ids_per_part;
  uint64_t parts;
  uint64_t offset; /* of the first part, within the weights */
  uint64_t part_stride;
  uint64_t part_bytes;
  /* Unless the stride is 0, these are those of that IngotPort. */
  uint64_t port_offset;
  uint64_t port_stride;
} IngotSparseRead;

enum IngotPortFlags {
  /* The runtime writes it before each step. Otherwise the step writes it. */
  INGOT_PORT_INPUT = 1,
  /* Its row i is that of IngotStep.wanted[i]. Otherwise it has one for each row of the step. */
  INGOT_PORT_WANTED_ROWS = 2
};

/* Rows in the arena. docs/architecture.md lists the names that the engine knows. */
typedef struct IngotPort {
  uint32_t size;
  uint32_t flags;   /* IngotPortFlags */
  char name[32];    /* it ends in a zero byte */
  uint32_t element; /* IngotFloatType, or for an input of width 1, INGOT_I32 */
  uint32_t width;
  uint64_t offset;
  uint64_t stride;
  uint64_t limit; /* ids are below this */
} IngotPort;

/* One function of the model. */
typedef struct IngotEntry {
  uint32_t size;
  /* Not 0: a step must hold every row of its texts, and nothing is kept from step to step. */
  uint32_t takes_whole_texts;
  char name[32]; /* it ends in a zero byte */
  uint32_t vocab_size;
  uint32_t context_length;
  uint32_t max_rows; /* in one step */
  uint32_t kv_block_positions;
  uint64_t kv_block_bytes; /* of so many positions in all layers: a page of each pool */
  uint64_t state_bytes;    /* of one sequence's recurrent state in all layers */
  /* The arena is zeroed once, and its pages need be committed only when touched. */
  uint64_t arena_bytes;
  /* Entries that share any tensor have the same extent. */
  IngotExtent weights;
  /* The end of `weights` that is only looked up, a few rows in a step: see IngotStage. */
  uint64_t lookup_bytes;
  IngotExtent ports;        /* IngotPort each, the outputs first */
  IngotExtent pools;        /* IngotPool each */
  IngotExtent sparse_reads; /* IngotSparseRead each */
  /* int32_t each. If it is there, a row of the port "logits" has only these tokens', in this order.
   */
  IngotExtent logit_ids;
  /* JSON for `ingot inspect` and `ingot diff`: the recipe, the tensors and their digests, and the
   * buffers that each stage writes. Running a model does not need it. */
  IngotExtent description;
  /* These two are for a GPU. The start of `weights` that holds only experts, which may therefore
   * lie in another memory. */
  uint64_t expert_bytes;
  /* A row has the same bits in any step of at most so many rows. */
  uint64_t invariant_rows;
  /* Not 0: it only reads the KV cache of the first entry, and has that entry's pools.
   * The position of each row must be in that cache already. */
  uint64_t borrows_cache;
} IngotEntry;

/* The descriptor of the note. It holds no pointer, so it is checked before any code is loaded.
 * Every format starts with its first two fields. */
typedef struct IngotModelManifest {
  uint32_t size;
  uint32_t format_version;
  uint64_t file_size;
  /* Identifies this export. IngotProgram repeats it, which exposes a stale dlopen handle. */
  uint64_t identity;
  uint64_t machine; /* ELF e_machine */
  /* All 0 unless the file is one shard of a split model. Each shard has the whole vocab_size. */
  uint32_t rank;
  uint32_t ranks;
  uint64_t group_identity; /* the same in the shards of one export */
  uint64_t scratch_bytes;  /* for each thread */
  /* Text, one line for each variant of the code, best first: its name, a colon, and the
   * features that it needs, separated by commas. A CPU's are in LLVM's spelling. A GPU's are sm_NN
   * (it runs a cubin for sm_NN), compute_NN (it runs PTX), cuda_NN (the driver's least version)
   * and dependent_launch (each kernel waits by itself for the one before, and so may start early).
   */
  IngotExtent variants;
  IngotExtent entries;       /* IngotEntry each. Requests go to the first */
  IngotExtent weights;       /* the last segment, which holds those of the entries */
  IngotExtent tokenizer;     /* compiled: runtime/text */
  IngotExtent chat_template; /* Jinja source */
  IngotExtent tool_template; /* likewise, for chats with tools, if that is another */
  /* JSON: what the templates expect, and the format of calls. Without it, they are probed. */
  IngotExtent chat_conventions;
  IngotExtent stop_ids; /* int32_t each */
  /* JSON: what the checkpoint recommends for sampling, by the names of IngotRequestOptions. */
  IngotExtent sampling;
  /* JSON: how texts become embeddings or scores. runtime/model/Task.h has its keys. */
  IngotExtent task;
  /* It ends the file. uint64_t each: the XXH3-64 of every chunk before it, of which the last may be
   * short. */
  IngotExtent digests;
} IngotModelManifest;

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
  const void *weights; /* the entry's */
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
  /* [rows]: the last position that each row sees, in attention that looks ahead. It is the row's
   * own, or a later one of this step, and never falls along a sequence. */
  const int32_t *last_visible;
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

/* What all pools have in common, again one for each row. A run is the adjacent rows of one
 * sequence, from `first` up to `end`. */
typedef struct IngotGpuDetails {
  int32_t first; /* these four are of the run with this index, among all rows and the wanted ones */
  int32_t end;
  int32_t wanted_first;
  int32_t wanted_end;
  int32_t last_visible; /* these three are of the row, as IngotStep has them */
  int32_t state_source;
  int32_t state_target;
  int32_t reserved;
} IngotGpuDetails;

/* The first of the largest logits in a part of a row. The value is NaN if any is not finite. */
typedef struct IngotGpuMaximum {
  float value;
  int32_t column;
} IngotGpuMaximum;

enum IngotLaunchFlags {
  /* No block crosses from one run into the next. The grid's first size is then
   * n / rows_per_block, rounded down, plus the number of runs. */
  INGOT_LAUNCH_BY_RUNS = 1,
  /* It leaves blocks_y of IngotGpuMaximum for each row of the logits, at the start of the arena. */
  INGOT_LAUNCH_FINDS_MAXIMA = 2
};

/* A GPU kernel takes the addresses of the IngotGpuRows, the weights, the arena and the KV cache,
 * then n, the number of rows that its stage works on, and then the stage's arguments. After those
 * it may take the addresses of the IngotGpuDetails, the states and the experts, and the number of
 * runs among its rows. All have 64 bits. It is launched if least_rows <= n <= most_rows, in a grid
 * of (ceil(n / rows_per_block), blocks_y, blocks_z). */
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
  uint32_t flags;        /* IngotLaunchFlags */
  uint32_t shared_bytes; /* beyond what the kernel declares */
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
  /* An index into the entry's `pools`; 0 if it has no state. */
  uint32_t pool;
  /* Not 0 if it reads the entry's lookup_bytes. */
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
  /* For profiles: what it has in common with that stage of other layers, such as "qkv". */
  const char *name_in_layer;
} IngotStage;

/* The code of one entry. */
typedef struct IngotProgram {
  uint32_t size;
  uint32_t stage_count;
  uint64_t identity;
  const IngotStage *const *stages;
  const void *weights; /* the manifest's */
  /* If the stages are for a GPU, one for each variant: a cubin, or PTX that ends in a zero byte. */
  const void *const *gpu_code;
  /* That of the next entry, which has no `identity`, `weights` or `gpu_code` of its own. */
  const struct IngotProgram *next;
} IngotProgram;

/* INGOT_QUERY_SYMBOL, for the first entry. Returns null if `runtime_format_version` is older than
 * the model's. */
typedef const IngotProgram *(*IngotQuery)(uint32_t runtime_format_version);

#endif
