// Every limit on what Ingot accepts, each with its reason. docs/limits.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::limits {

// Recipes

/// A recipe has a few hundred bytes, in objects two deep.
constexpr size_t MaxRecipeBytes = size_t{1} << 20;
constexpr int MaxRecipeDepth = 16;
/// Of `overrides`, and of `except`: enough for one on each linear of 500 layers.
constexpr size_t MaxRecipePatterns = 4096;
/// What the braces of one glob may expand to.
constexpr size_t MaxGlobAlternatives = 1024;
/// Sixteen times the default. Each token keeps a gradient in memory, and two rows a layer on disk.
constexpr int64_t MaxCalibrationTokens = 1 << 17;
/// Eager keeps this much of converted weights, enough for 2 billion quantized ones, and converts
/// the rest again at each step.
constexpr int64_t MaxEagerWeightBytes = int64_t{3} << 30;

// Text

/// The largest tokenizer.json in use, for 262,144 tokens, has 33 MB.
constexpr size_t MaxTokenizerFileBytes = size_t{64} << 20;
/// Four times the largest vocabulary in use. Bounds what a stray id makes us allocate.
constexpr int32_t MaxTokenizerTokens = 1 << 20;
/// Runs of white space reach about 1,000. Encoding does work of this order for each byte, at worst.
constexpr size_t MaxTokenBytes = 4096;
/// Real files nest 7 deep.
constexpr int MaxTokenizerJsonDepth = 32;
/// Each is a pass over the text. Real tokenizers have up to 6.
constexpr size_t MaxSplitPatterns = 16;
/// For one text or rendered chat: millions of tokens, at up to 50 bytes of memory for each byte.
constexpr size_t MaxTextBytes = size_t{64} << 20;
/// The longest templates in use have about 20 kB.
constexpr size_t MaxTemplateBytes = size_t{1} << 20;
/// Of a template's tags, of its brackets, of its values, and of calls of its macros.
constexpr int MaxTemplateDepth = 200;
/// Of the syntax tree, which is walked recursively, with the macros that are running. A tag, a
/// bracket or a call takes a few levels, and each operator of a chain takes one.
constexpr int MaxTemplateLevels = 1200;
/// In one list of a template, and so in one conversation.
constexpr size_t MaxTemplateItems = 100'000;
/// A message takes about 100 steps. Stops a runaway template within a second or so.
constexpr int64_t MaxTemplateSteps = 10'000'000;
/// Agents offer up to a few hundred tools, with names of up to OpenAI's 64 bytes and a prefix.
constexpr size_t MaxTools = 512;
constexpr size_t MaxToolNameBytes = 128;

// Images

/// Phones' photos have up to 108 million pixels by default, and 30 MB.
constexpr int64_t MaxImagePixels = int64_t{1} << 27;
constexpr size_t MaxImageBytes = size_t{40} << 20;
/// The most that JPEG and GIF can state.
constexpr int64_t MaxImageSide = 65535;
/// Each is a pass over the whole picture. Encoders write about 10.
constexpr int MaxJpegScans = 200;
/// Of an image whose shape the model keeps. Qwen's processor has this limit too.
constexpr int64_t MaxAspectRatio = 200;
/// Of one conversation. Each takes several megabytes, however small its file is.
constexpr size_t MaxImages = 100;
/// Each is several times the largest model's.
constexpr int64_t MaxPatchSide = 256;
constexpr int64_t MaxTileSide = 4096;
constexpr int64_t MaxTiles = 1024;
constexpr int64_t MaxPatches = int64_t{1} << 18;
/// Of a view whose tokens attend to each other, and so must fit in one step.
constexpr int64_t MaxJointTokens = 512;

// Schemas

/// OpenAI takes 120,000 characters and 5,000 properties. Objects are parsed in quadratic time.
constexpr size_t MaxSchemaBytes = size_t{1} << 20;
constexpr size_t MaxSchemaParts = 50'000;
constexpr int MaxSchemaDepth = 64;
/// Of `minLength`, `minItems` and `minProperties`.
constexpr int64_t MaxSchemaMinimum = 100'000;
/// Rules, their symbols and the bytes of their texts. Combined choices multiply without bound.
constexpr size_t MaxGrammarSize = 400'000;
/// Of a regular expression, whose groups are walked recursively.
constexpr size_t MaxPatternBytes = 1024;
constexpr int MaxPatternDepth = 32;
/// Of all the patterns of one grammar. Each state is a rule for XGrammar to compile.
constexpr size_t MaxPatternStates = 20'000;
/// To find those states, which `.*a.{30}` has a billion of. So many take a fraction of a second.
constexpr size_t MaxPatternSteps = 10'000'000;
/// Compiled grammars are kept, the latest first, up to this size.
constexpr int64_t MaxGrammarCacheBytes = int64_t{64} << 20;

// Checkpoints

/// Each is several times the largest model's, and keeps products of sizes within 64 bits.
constexpr int64_t MaxLayers = 1024;
constexpr int64_t MaxHeads = 1024;
constexpr int64_t MaxExperts = 4096;
constexpr int64_t MaxChosenExperts = 32;
constexpr int64_t MaxExpertGroups = 32;
constexpr int64_t MaxHeadDim = 1024;
/// Of a convolution over positions. Models have 3 or 4, and kernels are unrolled.
constexpr int64_t MaxTaps = 16;
/// Of a hashed embedding. Models have 3.
constexpr size_t MaxNgramLength = 8;
constexpr int64_t MaxLayerWidth = int64_t{1} << 20;
constexpr int64_t MaxVocabSize = int64_t{1} << 22;
/// RoPE angles are f32, which holds every position up to here.
constexpr int64_t MaxModelContext = int64_t{1} << 24;
/// A config, an index or a safetensors header; the largest real ones have a few megabytes.
constexpr size_t MaxCheckpointJsonBytes = size_t{32} << 20;
/// Tensors and their optimizer state, or GGUF keys, in one file.
constexpr size_t MaxStoredTensors = size_t{1} << 17;
constexpr size_t MaxTensorRank = 8;
constexpr size_t MaxTensorNameBytes = 512;
/// The description of a PyTorch file's tensors, which takes about 150 bytes for each.
constexpr size_t MaxPickleBytes = size_t{4} << 20;
/// Tries at a request to the hub that gets no further; the pauses between them add up to 8 s.
constexpr int MaxHubAttempts = 5;
/// Of one pause that the hub asks for: twice its window for counting requests.
constexpr int64_t MaxHubPauseSeconds = 600;
/// The hub's storage may refuse to send more in one response, so larger files come in ranges.
constexpr uint64_t MaxHubResponseBytes = 50'000'000'000;

// Exports

/// A block of a GPU's threads holds a head in its registers: one of attention, or the keys of the
/// delta rule.
constexpr int64_t MaxGpuHeadSize = 1024;
/// CUDA's limit along a grid's second axis, which a linear's panels of 32 outputs lie along.
constexpr int64_t MaxGpuBlocks = 65535;
/// An export's description nests 5 deep. Printing JSON takes stack in proportion.
constexpr int MaxDescriptionDepth = 32;

// Running

/// Of one engine: above any machine's cores, and few enough that a mistyped count fails at once.
constexpr unsigned MaxThreads = 1024;
/// Token ids, positions and block numbers are 32-bit signed integers in a step.
constexpr uint32_t MaxIndex = INT32_MAX;
/// Of each buffer that a manifest asks for: the address space of a process is 2^47 bytes.
constexpr uint64_t MaxBufferBytes = uint64_t{1} << 46;
/// Of one sequence's recurrent state. The largest models have about 200 MB.
constexpr uint64_t MaxStateBytes = uint64_t{1} << 34;
/// A chat that /load reads: far more than any context holds.
constexpr size_t MaxSavedChatBytes = size_t{64} << 20;
/// The requests of -m batch, which are held in memory. OpenAI takes 200 MB.
constexpr size_t MaxBatchBytes = size_t{1} << 30;

// Serving

/// Several times a prompt of 128,000 tokens, as text or as ids.
constexpr size_t MaxRequestBodyBytes = size_t{4} << 20;
/// In its place, if a model takes images: several photos. It is Anthropic's limit too.
constexpr size_t MaxBodyBytesWithImages = size_t{32} << 20;
/// Requests nest 5 deep. Values are freed recursively.
constexpr size_t MaxRequestJsonDepth = 64;
/// The request line and the headers, with room for a proxy's cookies and tokens.
constexpr size_t MaxRequestHeadBytes = size_t{32} << 10;
/// For a whole request to arrive, and for a client to read on. A connection holds a thread.
constexpr int MaxTransferSeconds = 30;
/// Between requests. Clients' pools give up after 5, and so never use what we are about to close.
constexpr int MaxIdleSeconds = 15;
/// Prompts times `n`. This and the next are OpenAI's limits.
constexpr size_t MaxChoices = 128;
constexpr size_t MaxTopLogprobs = 20;
/// OpenAI's limit too.
constexpr size_t MaxEmbeddingInputs = 2048;
/// The most places in the queue that one request's choices take, so that a few cannot fill it.
constexpr size_t MaxPlacesPerRequest = 32;
/// Each is compared with the text after every token.
constexpr size_t MaxStopStrings = 64;
constexpr size_t MaxStopStringBytes = 256;

} // namespace ingot::limits
