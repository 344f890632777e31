/* libingot: runs a model that `ingot export` made. docs/c-api.md has examples.
 *
 * Errors. A function that can fail returns a status, and ingot_last_error() then says why. It
 * leaves its outputs untouched. Nothing here exits, prints or throws.
 *
 * Ownership. Inputs are copied. Release what an _open or _create gives with its _close or
 * _destroy, in any order; these accept null. Other results stay the library's unless stated.
 *
 * Structs begin with their size and grow only at their end. Set `size` to sizeof the struct and
 * zero the rest, which asks for the defaults; so does a null pointer to options. An option that
 * is newer than the library is refused unless it is zero.
 *
 * Threads. A model may be used by many threads at once; an engine, a decoder, a chat or a reply,
 * by one at a time.
 */
#ifndef INGOT_H
#define INGOT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions may add kinds of failure: compare with INGOT_OK. */
typedef int32_t IngotStatus;
enum {
  INGOT_OK = 0,
  /* None of the kinds below, such as a fault of a device or a model's file that has changed. */
  INGOT_FAILED = 1,
  INGOT_OUT_OF_MEMORY = 2,
  /* The call is wrong, or the chat template rejects the conversation. */
  INGOT_INVALID_ARGUMENT = 3,
  /* The call is right, but this model, machine or version cannot do it. */
  INGOT_UNSUPPORTED = 4,
  /* The prompt does not fit the context or the cache; a shorter one would. */
  INGOT_TOO_LONG = 5,
  /* The file is missing, damaged or no model; likewise a tokenizer's. */
  INGOT_BAD_MODEL = 6
};

/* The message of this thread's latest failure, valid until its next one. */
const char *ingot_last_error(void);

/* Such as "0.1.0". */
const char *ingot_version(void);

/*=== Models ===*/

typedef struct IngotModel IngotModel;

typedef struct IngotModelOptions {
  uint32_t size;
  /* The variant of the code to run, by name. Default: the best that this CPU supports. */
  const char *variant;
  /* A tokenizer file to use instead of the model's own. Refused if it is another model's. */
  const char *tokenizer_path;
  /* Jinja source to use instead of the model's own chat template. */
  const char *chat_template;
  /* Not 0: a model on a GPU keeps its experts in the host's memory, and reads them over the bus.
   * Default: only if it does not fit otherwise. */
  uint32_t host_experts;
  uint32_t reserved;
} IngotModelOptions;

typedef struct IngotModelInfo {
  uint32_t size;
  uint32_t vocab_size;
  uint32_t context_length;
  uint32_t max_batch_rows;
  uint32_t kv_block_positions;
  uint32_t has_tokenizer;
  uint64_t kv_block_bytes;
  /* The variant of the code in use; lives as long as the model. */
  const char *variant;
  /* If the model has no chat template, the format that its tokens suggest and that chats get, such
   * as "ChatML". Otherwise null. */
  const char *assumed_chat_format;
  /* Of embeddings, and of hidden states if the model gives those. 0 for a classifier, and if the
   * model was exported before Ingot kept them. */
  uint32_t hidden_size;
  /* Not 0 if it was exported with a draft model, or with the checkpoint's own drafter. */
  uint32_t has_draft;
  /* Of one sequence's recurrent state; 0 if the model has only attention. */
  uint64_t state_bytes;
  /* Not 0 if it has a chat template, or if its EOS ends a turn of the assumed format. Otherwise it
   * is most likely a base model, which only continues text. */
  uint32_t is_for_chat;
  uint32_t reserved;
  /* Null, or what to tell the user: why the code in use is much slower than it could be here, and
   * the cure. Lives as long as the model. */
  const char *notice;
  /* The scores that it gives a text; 0 unless it is a classifier or a reranker. */
  uint32_t label_count;
  /* Not 0 if it writes text. */
  uint32_t generates;
  /* Not 0 for an encoder: a text runs in one step, and there is no KV cache. */
  uint32_t takes_whole_texts;
  /* Not 0 if its checkpoint was made to embed, whether or not it can write too. */
  uint32_t is_for_embeddings;
  /* The same for all copies of one export. */
  uint64_t identity;
  /* Not 0 if its chats may have images. */
  uint32_t takes_images;
  uint32_t reserved_too;
} IngotModelInfo;

/* A model holds machine code: open only files that you would run as programs. */
IngotStatus ingot_model_open(const char *path, const IngotModelOptions *options,
                             IngotModel **model);
void ingot_model_close(IngotModel *model);
IngotStatus ingot_model_info(const IngotModel *model, IngotModelInfo *info);
/* The name of a classifier's label, which lives as long as the model. */
IngotStatus ingot_model_label(const IngotModel *model, uint32_t index, const char **label);

/* For a program that shares the memory out among several models. */
typedef struct IngotMemoryInfo {
  uint32_t size;
  uint32_t is_on_gpu;
  /* All of that GPU's memory, or else the host's, as far as the cgroup allows. */
  uint64_t device_bytes;
  /* The weights, and the activations of one engine. */
  uint64_t model_bytes;
  /* A kv_cache_bytes that holds one request as long as the context. 0 for an encoder. */
  uint64_t context_bytes;
} IngotMemoryInfo;

IngotStatus ingot_model_memory(const IngotModel *model, IngotMemoryInfo *info);

/*=== Text ===*/

typedef struct IngotString {
  const char *data;
  size_t size;
} IngotString;

/* Token ids that the caller owns. */
typedef struct IngotTokens IngotTokens;
const int32_t *ingot_tokens_data(const IngotTokens *tokens);
size_t ingot_tokens_count(const IngotTokens *tokens);
void ingot_tokens_destroy(IngotTokens *tokens);

enum {
  /* Start with BOS if the model wants one, unless the text itself does. */
  INGOT_TOKENIZE_ADD_BOS = 1,
  /* Turn the spellings of control tokens, such as "</s>", into those tokens. */
  INGOT_TOKENIZE_PARSE_SPECIAL = 2
};

IngotStatus ingot_tokenize(const IngotModel *model, const char *text, size_t text_size,
                           uint32_t flags, IngotTokens **tokens);

/* Another file of a project, which helps a model to fill a gap. */
typedef struct IngotFile {
  IngotString name;
  IngotString text;
} IngotFile;

/* The prompt for the text between `prefix` and `suffix`. INGOT_UNSUPPORTED unless the vocabulary
 * has the tokens for that. No text becomes one of those. Read the reply with INGOT_REPLY_INFILL. */
IngotStatus ingot_tokenize_infill(const IngotModel *model, const IngotString *prefix,
                                  const IngotString *suffix, const IngotFile *files,
                                  size_t file_count, IngotTokens **tokens);

/* The bytes that a token stands for, which need not be whole characters, or a control token's
 * spelling. They live as long as the model, and no zero byte follows them. */
IngotStatus ingot_token_bytes(const IngotModel *model, int32_t token, const char **bytes,
                              size_t *bytes_size);

/* Turns ids into text as they arrive, holding back the bytes of an unfinished character. */
typedef struct IngotDecoder IngotDecoder;
IngotStatus ingot_decoder_create(const IngotModel *model, IngotDecoder **decoder);
void ingot_decoder_destroy(IngotDecoder *decoder);
/* `text` is whole UTF-8 characters, perhaps none, valid until the next call on this decoder. */
IngotStatus ingot_decoder_push(IngotDecoder *decoder, int32_t token, const char **text,
                               size_t *text_size);
/* Gives what was held back. */
IngotStatus ingot_decoder_finish(IngotDecoder *decoder, const char **text, size_t *text_size);

/*=== Chats ===*/

/* The messages of a conversation, and what is asked of its next reply. */
typedef struct IngotChat IngotChat;
/* Fails if the model has no chat format that this version can render. */
IngotStatus ingot_chat_create(const IngotModel *model, IngotChat **chat);
void ingot_chat_destroy(IngotChat *chat);
/* `role` is "system", "user", "assistant" or "tool". No text of a message becomes a control token,
 * except those of reasoning in a system message. */
IngotStatus ingot_chat_add(IngotChat *chat, const char *role, const char *content,
                           size_t content_size);

typedef struct IngotMessage {
  uint32_t size;
  const char *role;
  const char *content;
  size_t content_size;
  /* Of the speaker, for the few templates that show it. */
  const char *name;
  /* Of the assistant, which many templates show only in the latest turn. */
  const char *reasoning;
  size_t reasoning_size;
  /* Of the call that a tool's message answers. */
  const char *call_id;
  /* The bytes of PNG, JPEG, WebP or GIF files, which the user or a tool shows before the text. */
  const IngotString *images;
  size_t image_count;
} IngotMessage;

IngotStatus ingot_chat_add_message(IngotChat *chat, const IngotMessage *message);
/* Adds a call to the latest message, which must be the assistant's. `arguments` is JSON. */
IngotStatus ingot_chat_add_call(IngotChat *chat, const char *id, const char *name,
                                const char *arguments, size_t arguments_size);
/* Adds messages in OpenAI's form: a list, or an object that has one as `messages`. If a field
 * cannot be used, none is added, and the error begins with its path, such as `messages[2].content`.
 */
IngotStatus ingot_chat_add_json(IngotChat *chat, const char *json, size_t json_size);
/* Adds `count` messages of a chat, from its message number `first` on. */
IngotStatus ingot_chat_add_from(IngotChat *chat, const IngotChat *source, size_t first,
                                size_t count);

/* What these two give is valid until the next call on the chat, and the bytes of an image for as
 * long as its message. Past the last message, `role` is
 * null. In the JSON list, a message that was added as JSON has all that it had then. */
IngotStatus ingot_chat_message(const IngotChat *chat, size_t index, IngotMessage *message);
IngotStatus ingot_chat_json(const IngotChat *chat, const char **json, size_t *json_size);

enum {
  /* The reply calls no tool, and the prompt shows none. */
  INGOT_CHAT_NO_CALLS = 1,
  /* The reply is calls alone. */
  INGOT_CHAT_MUST_CALL = 2,
  /* The reply ends with its first call. */
  INGOT_CHAT_ONE_CALL = 4,
  /* The answer is a JSON object. */
  INGOT_CHAT_JSON = 8,
  /* The reply goes on from the last message, which must be the assistant's, without calls. It
   * cannot be held to a schema, to a call or to a strict tool. */
  INGOT_CHAT_CONTINUE = 16
};

/* To hold a reply to these, give its request the result of ingot_grammar_from_chat. */
typedef struct IngotChatOptions {
  uint32_t size;
  uint32_t flags;
  /* A JSON list, as OpenAI's API takes it: [{"type": "function", "function": {"name": ...}}]. */
  const char *tools;
  /* The reply is one call of the tool with this name. */
  const char *required_tool;
  /* The answer fits this JSON schema. */
  const char *json_schema;
  /* A JSON object of further variables for the template, such as {"enable_thinking": false}. */
  const char *template_variables;
  /* As in OpenAI's API. "none" switches reasoning off, and any other, such as "high", on. */
  const char *reasoning_effort;
} IngotChatOptions;

/* Replaces all of the earlier options. */
IngotStatus ingot_chat_configure(IngotChat *chat, const IngotChatOptions *options);

/* The prompt for the assistant's next reply. It is INGOT_UNSUPPORTED if the template has no place
 * for the tools or their results, or if the model's calls could not be read. The tokens of an
 * image have ids below -1, which follow from its pixels. Give such a prompt to
 * ingot_engine_submit_input. */
IngotStatus ingot_chat_render(const IngotChat *chat, IngotTokens **tokens);
/* Forgets the oldest turns until the prompt has at most `max_tokens`, or only the system message
 * and the latest turn remain. A turn is a user's message with what follows it. */
IngotStatus ingot_chat_trim(IngotChat *chat, size_t max_tokens, size_t *dropped_turns);

/*=== Texts to embed, classify or rank ===*/

enum {
  /* Cut a text that is too long. By default only a checkpoint with a `max_seq_length` does. */
  INGOT_TEXT_TRUNCATE = 1,
  /* Refuse it as INGOT_TOO_LONG, even then. */
  INGOT_TEXT_NO_TRUNCATE = 2,
  /* Give scores as the model does, before the softmax or the sigmoid. */
  INGOT_TEXT_RAW_SCORES = 4
};

typedef struct IngotTextOptions {
  uint32_t size;
  uint32_t flags;
  /* One of the checkpoint's prompts, such as "query", in place of its default. */
  const char *prompt_name;
  /* The most tokens of a text, up to the context. Default: the checkpoint's limit. */
  uint64_t max_tokens;

  /* The rest is for ingot_embed, ingot_classify and ingot_rank. */
  /* If set, it gets for each text the number of tokens that were cut. */
  uint32_t *cut_tokens;
  /* If set, it is called after each step with the number of texts that are done. It returns 0 to go
   * on, and anything else to end the call as INGOT_FAILED. */
  int (*progress)(void *context, size_t done);
  void *progress_context;
} IngotTextOptions;

/* The input of ingot_engine_submit_input: a text, or with `second` a pair, among the tokens that
 * the checkpoint puts around them. Spellings of control tokens become those tokens, except in a
 * pair that goes through a chat template. */
IngotStatus ingot_tokenize_input(const IngotModel *model, const IngotString *text,
                                 const IngotString *second, const IngotTextOptions *options,
                                 IngotTokens **tokens);
/* How many truncation dropped. */
size_t ingot_tokens_cut(const IngotTokens *tokens);
/* For each token, the text of a pair that it belongs to. Null if the tokenizer does not say. */
const int32_t *ingot_tokens_types(const IngotTokens *tokens);

/* ingot_tokenize_input for one text, with the default options. */
IngotStatus ingot_tokenize_for_embedding(const IngotModel *model, const char *text,
                                         size_t text_size, IngotTokens **tokens);

/*=== Grammars ===*/

/* What a reply must look like. Any number of requests and threads may share one. */
typedef struct IngotGrammar IngotGrammar;

/* Replies that fit a JSON schema, or with a null `schema`, any JSON object. A keyword that cannot
 * be enforced is refused by name. This may take seconds, but holds up no other thread. */
IngotStatus ingot_grammar_from_schema(const IngotModel *model, const char *schema,
                                      size_t schema_size, IngotGrammar **grammar);
/* The next reply of a chat: reasoning, if the model may reason, and then what the chat's options
 * ask for. It gives null if any reply will do. */
IngotStatus ingot_grammar_from_chat(const IngotChat *chat, IngotGrammar **grammar);
void ingot_grammar_destroy(IngotGrammar *grammar);

/*=== Engines and requests ===*/

/* Threads that engines share. The engines may be stepped at once, each by a thread of yours. They
 * then take turns of a few milliseconds, so a short step does not wait for a long one to end. */
typedef struct IngotThreadPool IngotThreadPool;
/* With 0 `threads`, it has the cores that the process may use. */
IngotStatus ingot_thread_pool_create(uint32_t threads, IngotThreadPool **pool);
void ingot_thread_pool_destroy(IngotThreadPool *pool);

/* Threads and a KV cache, which serve requests in batches. */
typedef struct IngotEngine IngotEngine;

typedef struct IngotEngineOptions {
  uint32_t size;
  /* Default: the cores that the process may use. */
  uint32_t threads;
  /* The most memory for the KV cache, committed as it is used. Recurrent states and a draft model's
   * cache are included. Default: enough for one request as long as the context, or on a GPU what
   * fits its free memory, if that is less. */
  uint64_t kv_cache_bytes;
  /* The most rows in one step. The default and the ceiling is the model's max_batch_rows.
   * An encoder's default may be less, and a longer text gets a step to itself. */
  uint32_t batch_rows;
  /* Not 0: time each stage, for ingot_engine_profile. */
  uint32_t profile;
  /* The caches of ended requests are kept up to this size, if there is room, and the least recently
   * used go first. Default: each new request takes the place of an ended one. */
  uint64_t prefix_cache_bytes;
  /* Above 0, up to 1: the cache gets this share of the host's or the GPU's memory, less what the
   * model takes. With kv_cache_bytes too, those must fit in that. */
  float memory_utilization;
  uint32_t reserved;
  /* Takes the place of `threads`, unless the model runs on a GPU or is split over ranks. */
  IngotThreadPool *thread_pool;
} IngotEngineOptions;

typedef struct IngotEngineInfo {
  uint32_t size;
  uint32_t threads;
  /* The most positions of one request: the context, or what fits the cache if less. */
  uint32_t max_positions;
  uint32_t kv_blocks;
  /* Blocks that no unfinished request holds. */
  uint32_t free_kv_blocks;
  uint32_t unfinished_requests;
  /* Those of them that have yet to start, or were preempted. */
  uint32_t waiting_requests;
  /* Those of the free blocks that a later prompt may reuse. */
  uint32_t reusable_kv_blocks;
  /* How often a request has had to give up its blocks. */
  uint64_t preemptions;
  /* The recurrent states that there is room for. A running request needs two. */
  uint64_t state_slots;
  /* The tiles and whole images that have gone through the vision tower. */
  uint64_t image_views;
} IngotEngineInfo;

/* The weights are checked here, but experts and large tables as a step first uses them. So both
 * this and ingot_engine_step may give INGOT_BAD_MODEL, and no result comes from damaged weights. */
IngotStatus ingot_engine_create(const IngotModel *model, const IngotEngineOptions *options,
                                IngotEngine **engine);
void ingot_engine_destroy(IngotEngine *engine);
IngotStatus ingot_engine_info(const IngotEngine *engine, IngotEngineInfo *info);

/* With speculation, one step may give a request several tokens. */
enum {
  INGOT_SPECULATE_OFF = 0,
  /* Guess from the text so far. */
  INGOT_SPECULATE_LOOKUP = 1,
  /* Guess with the draft model or the model's own drafter. INGOT_UNSUPPORTED with neither. */
  INGOT_SPECULATE_DRAFT = 2,
  /* Whichever of those is measured to gain most, or none. It never changes the tokens. The
   * best choice for most programs. */
  INGOT_SPECULATE_AUTO = 3
};

enum {
  /* Treat the model's stop tokens as any other. */
  INGOT_REQUEST_IGNORE_STOP = 1,
  /* Generate nothing; report the logits of each position of the prompt. */
  INGOT_REQUEST_SCORE = 2,
  /* Give each token the model's logits that it was chosen from, and the stop token too. */
  INGOT_REQUEST_TOKEN_LOGITS = 4,
  /* Use no cache of another request's, and offer none. */
  INGOT_REQUEST_NO_REUSE = 8,
  /* Generate nothing; the last event has the prompt's embedding, pooled as the checkpoint says. */
  INGOT_REQUEST_EMBED = 16,
  /* With SCORE: give each position its last hidden state too. */
  INGOT_REQUEST_HIDDEN_STATES = 32,
  /* Draw tokens with Gumbel noise. Each is as likely as otherwise, and a draft model guesses more
   * of them, but a seed gives another text than without this flag. */
  INGOT_REQUEST_GUMBEL = 64,
  /* Generate nothing; the last event has the probability of each label. */
  INGOT_REQUEST_CLASSIFY = 128,
  /* Likewise for a reranker, whose one score is from 0 to 1. */
  INGOT_REQUEST_RANK = 256,
  /* With either of those: the scores before the softmax or the sigmoid. */
  INGOT_REQUEST_RAW_SCORES = 512
};

typedef struct IngotLogitBias {
  int32_t token;
  float bias;
} IngotLogitBias;

/* The penalties, biases and grammar apply first, then the temperature, top-k, top-p and min-p. */
typedef struct IngotRequestOptions {
  uint32_t size;
  uint32_t flags;
  uint64_t seed;           /* 0 is a seed like any other */
  uint32_t max_new_tokens; /* default: until max_positions */
  uint32_t speculate;      /* on a CPU, changes the speed and never the tokens */
  float temperature;       /* default: greedy */
  uint32_t top_k;          /* default: off */
  float top_p;             /* 0 to 1; off at either end */
  float min_p;             /* 0 to 1; default: off */
  float repeat_penalty;    /* default: off, as is 1 */
  uint32_t repeat_window;  /* how many of the latest tokens are penalised; default: all */
  float presence_penalty;  /* taken from the logit of each token that the request has generated */
  float frequency_penalty; /* likewise, for each time that it has */
  const IngotLogitBias *logit_biases; /* added to the logits */
  size_t logit_bias_count;
  /* Requests with the same number, such as those of one client, together get one share of each step
   * and of the cache. Default: a share of its own. */
  uint64_t group;
  /* Only tokens that it allows are chosen, and the reply stops where it is complete, even with
   * IGNORE_STOP. It must be of the engine's model, and may be destroyed after the submission. */
  const IngotGrammar *grammar;
  /* Only requests with the same number reuse each other's caches. Give each user another, or one
   * can tell from reused_tokens, or from the time, what another has sent. Prompt files are of 0. */
  uint64_t cache_scope;
} IngotRequestOptions;

/* Whose defaults a program takes. docs/text.md has their values. */
enum {
  INGOT_DEFAULTS_LLAMA2C = 0,   /* as ingot-run and Python */
  INGOT_DEFAULTS_TORCHCHAT = 1, /* as ingot generate and ingot chat */
  INGOT_DEFAULTS_ANSWER = 2,    /* as ingot run: for an answer that is sensible and whole */
  INGOT_DEFAULTS_OPENAI = 3     /* as the server */
};

/* Overwrites max_new_tokens, and the settings that the next function names. */
IngotStatus ingot_default_sampling(uint32_t defaults, IngotRequestOptions *options);

/* Overwrites those of temperature, top_k, top_p, min_p, repeat_penalty and repeat_window for which
 * the model's checkpoint recommends a value. Call it after setting your defaults, and before
 * setting what the user asked for. */
IngotStatus ingot_model_sampling(const IngotModel *model, IngotRequestOptions *options);

/* Queues a request and gives its number, which is never 0 and never used again. The caches of
 * other requests are reused as far as they begin alike. */
IngotStatus ingot_engine_submit(IngotEngine *engine, const int32_t *prompt, size_t prompt_count,
                                const IngotRequestOptions *options, uint64_t *request);

/* Likewise for the result of ingot_tokenize_input or ingot_chat_render, which may have more to it
 * than its ids. */
IngotStatus ingot_engine_submit_input(IngotEngine *engine, const IngotTokens *input,
                                      const IngotRequestOptions *options, uint64_t *request);
/* Ends a request at once: no further event names it. One that has already ended is no error. */
IngotStatus ingot_engine_cancel(IngotEngine *engine, uint64_t request);

/* Runs one batch, if any request is unfinished, and replaces the events with those of this step.
 * While an image is read, steps are short and may have no event.
 * Running out of memory ends one request with INGOT_FINISH_ERROR, and does not fail the call. */
IngotStatus ingot_engine_step(IngotEngine *engine);

/* Later versions may add kinds of event: skip those that you do not know. */
enum {
  INGOT_EVENT_NONE = 0,    /* the step has no more events */
  INGOT_EVENT_TOKEN = 1,   /* a new token */
  INGOT_EVENT_LOGITS = 2,  /* a position of a scored prompt */
  INGOT_EVENT_FINISHED = 3 /* the last event of its request */
};

enum {
  INGOT_FINISH_STOP = 1,    /* on a stop token, which is not reported as a new token */
  INGOT_FINISH_LENGTH = 2,  /* max_new_tokens were made, or the prompt was scored or embedded */
  INGOT_FINISH_CONTEXT = 3, /* max_positions are full */
  INGOT_FINISH_ERROR = 4    /* see `message` */
};

/* Its pointers are valid until the next call on the engine. */
typedef struct IngotEvent {
  uint32_t size;
  uint32_t kind;
  uint64_t request;
  int32_t token;     /* the new token, the scored token, or the stop token; else -1 */
  uint32_t position; /* of that token */
  /* vocab_size floats, or null. For LOGITS, they predict the token after `position`. */
  const float *logits;
  /* The rest is for FINISHED, but every event has reused_tokens. */
  const char *message;
  uint32_t finish_reason;
  uint32_t reused_tokens;   /* of the prompt, found in the cache */
  uint32_t drafted_tokens;  /* by speculation */
  uint32_t accepted_tokens; /* of those */
  /* hidden_size floats, or null. For LOGITS, the hidden state; for FINISHED, the embedding. */
  const float *hidden;
  /* label_count floats, or null. */
  const float *scores;
} IngotEvent;

IngotStatus ingot_engine_next_event(IngotEngine *engine, IngotEvent *event);

/* These three run all of their texts, and return when they are done. The engine must have no
 * unfinished request. A result does not depend on the other texts. */
/* `vectors` gets hidden_size floats for each text. */
IngotStatus ingot_embed(IngotEngine *engine, const IngotString *texts, size_t count,
                        const IngotTextOptions *options, float *vectors);
/* `scores` gets label_count floats for each text, or with `seconds`, for each pair. */
IngotStatus ingot_classify(IngotEngine *engine, const IngotString *texts,
                           const IngotString *seconds, size_t count,
                           const IngotTextOptions *options, float *scores);
/* `scores` gets one for each document, in their order. */
IngotStatus ingot_rank(IngotEngine *engine, const IngotString *query, const IngotString *documents,
                       size_t count, const IngotTextOptions *options, float *scores);

/* Writes what the cache holds of this prompt to a file, for ingot_engine_load_prompt in a later
 * run. Call it once the prompt's request has ended. It replaces no file of another kind. Both
 * functions are INGOT_UNSUPPORTED on a GPU and for a model that is split over ranks. */
IngotStatus ingot_engine_save_prompt(IngotEngine *engine, const int32_t *prompt,
                                     size_t prompt_count, const char *path);
/* Puts such a file into the cache, for requests that begin alike, and gives its number of tokens.
 * A file that is damaged, or of another export or variant, is INGOT_BAD_MODEL and adds nothing. */
IngotStatus ingot_engine_load_prompt(IngotEngine *engine, const char *path, size_t *token_count);

/* One kind of stage in one phase, summed over layers and steps. */
typedef struct IngotProfileRow {
  uint32_t size;
  const char *phase; /* "prefill" or "decode"; null past the last row */
  const char *stage; /* both live as long as the engine */
  uint64_t calls;
  double seconds;
  double bytes; /* of weights and KV cache read */
  double macs;
} IngotProfileRow;

IngotStatus ingot_engine_profile(const IngotEngine *engine, size_t index, IngotProfileRow *row);

/*=== Replies ===*/

/* Turns the tokens of one reply into its parts as they arrive: reasoning, text and calls. What may
 * yet turn out to be a marker or a stop string is held back. */
typedef struct IngotReply IngotReply;

enum {
  /* Spell out the control tokens that frame no part, rather than leave them out. */
  INGOT_REPLY_SHOW_CONTROL_TOKENS = 1,
  /* It fills a gap, and so stops at any control token, and at the marker of another gap or file. */
  INGOT_REPLY_INFILL = 2
};

typedef struct IngotReplyOptions {
  uint32_t size;
  uint32_t flags;
  /* The chat that this is the next reply of, as it is now. Without one, all is text. */
  const IngotChat *chat;
  /* Tokens that the text continues. They decide about its leading space. */
  const int32_t *prompt;
  size_t prompt_count;
  /* The text ends before the first of these. Reasoning and calls are not searched. */
  const IngotString *stops;
  size_t stop_count;
} IngotReplyOptions;

IngotStatus ingot_reply_create(const IngotModel *model, const IngotReplyOptions *options,
                               IngotReply **reply);
void ingot_reply_destroy(IngotReply *reply);
IngotStatus ingot_reply_push(IngotReply *reply, int32_t token);
/* Call it after the last token, to release what was held back. */
IngotStatus ingot_reply_finish(IngotReply *reply);

/* Later versions may add kinds of part: skip those that you do not know. */
enum {
  INGOT_PART_NONE = 0,      /* no more, until the next token */
  INGOT_PART_TEXT = 1,      /* more of the answer */
  INGOT_PART_REASONING = 2, /* more of the reasoning */
  INGOT_PART_CALL = 3,      /* a new call, whose `text` is its tool's name */
  INGOT_PART_ARGUMENTS = 4, /* more of the latest call's arguments, which add up to JSON */
  /* The latest call is none after all: it was cut off, or its arguments cannot have the declared
   * types. They stay unfinished JSON. `text` is what the model wrote for it. */
  INGOT_PART_BROKEN_CALL = 5
};

/* Its pointers are valid until the next part is asked for. */
typedef struct IngotReplyPart {
  uint32_t size;
  uint32_t kind;
  /* Whole UTF-8 characters, and then a zero byte. */
  const char *text;
  size_t text_size;
  /* For CALL: nine random letters and digits. */
  const char *call_id;
} IngotReplyPart;

IngotStatus ingot_reply_next_part(IngotReply *reply, IngotReplyPart *part);

typedef struct IngotReplyInfo {
  uint32_t size;
  /* Not 0 after a stop string, or the one call that was allowed. Further tokens are ignored, so
   * cancel the request. */
  uint32_t has_stopped;
  /* Less the broken ones. */
  uint32_t calls;
  uint32_t reasoning_tokens;
  /* What may be the start of a stop string; valid until the next token. */
  const char *held_text;
  size_t held_text_size;
  /* The stop string that ended it, or null. It lives as long as the reply. */
  const char *stop;
  size_t stop_size;
} IngotReplyInfo;

IngotStatus ingot_reply_info(const IngotReply *reply, IngotReplyInfo *info);

typedef struct IngotTokenScore {
  int32_t token;
  float logprob;
} IngotTokenScore;

/* From an event's logits: the log-probability of `token`, and so many of the likeliest tokens, from
 * the likeliest on. They are the model's own, before all that sampling does. */
IngotStatus ingot_logprobs(const float *logits, size_t logit_count, int32_t token, float *logprob,
                           IngotTokenScore *likeliest, size_t likeliest_count);

#ifdef __cplusplus
}
#endif

#endif
