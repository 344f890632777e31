#include "runtime/engine/Engine.h"

#include "runtime/support/Failures.h"
#include "runtime/support/MemoryLimits.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ingot {
namespace {

constexpr const char *NotFinite =
    "the model's logits are not finite; `ingot diff` names the stage where that "
    "starts. If a value has outgrown fp16, export with --dtype fp32, or with "
    "\"precision\": {\"dtype\": \"bf16\", \"kv_cache\": \"fp32\"} in the "
    "recipe: the KV cache is otherwise fp16, even with bf16";

void checkIds(std::span<const int32_t> prompt, size_t begin, size_t end, const ModelShape &shape) {
  for (size_t position = begin; position < end; ++position)
    if (static_cast<uint32_t>(prompt[position]) >= shape.vocabSize)
      fail("the token at position ", position, " is ", prompt[position],
           ", but the vocabulary has the ids 0 to ", shape.vocabSize - 1,
           prompt[position] < -1 && shape.task.images
               ? "; a prompt with images goes to ingot_engine_submit_input"
               : "");
}

void checkPrompt(const TextInput &input, const ModelShape &shape, uint32_t maxPositions) {
  const std::vector<int32_t> &prompt = input.ids;
  if (prompt.empty())
    fail("the prompt is empty: it needs at least one token");
  if (prompt.size() > shape.contextLength)
    failAs<TooLong>("the prompt has ", prompt.size(), " tokens, but the model's context holds ",
                    shape.contextLength);
  if (prompt.size() > maxPositions)
    failAs<TooLong>("the prompt has ", prompt.size(), " tokens, but the KV cache holds ",
                    maxPositions);
  size_t text = 0;
  for (const image::PlacedView &placed : input.views) {
    if (!shape.task.images || !placed.view->suits(*shape.task.images))
      fail("the prompt's images were prepared for another model");
    checkIds(prompt, text, placed.begin, shape);
    text = placed.end();
  }
  checkIds(prompt, text, prompt.size(), shape);
}

void checkFlags(uint32_t flags, const ModelShape &shape) {
  constexpr uint32_t KnownFlags = INGOT_REQUEST_IGNORE_STOP | INGOT_REQUEST_SCORE |
                                  INGOT_REQUEST_TOKEN_LOGITS | INGOT_REQUEST_NO_REUSE |
                                  INGOT_REQUEST_HIDDEN_STATES | INGOT_REQUEST_GUMBEL |
                                  INGOT_REQUEST_RAW_SCORES | PooledRequests;
  if ((flags & ~KnownFlags) != 0)
    fail("this version of Ingot does not know the request flags ", flags & ~KnownFlags);
  const bool showsHidden = (flags & INGOT_REQUEST_HIDDEN_STATES) != 0;
  if (showsHidden && (flags & INGOT_REQUEST_SCORE) == 0)
    fail("the request flag HIDDEN_STATES needs SCORE");
  if (std::popcount(flags & (INGOT_REQUEST_SCORE | PooledRequests)) > 1)
    fail("the request flags SCORE, EMBED, CLASSIFY and RANK exclude each other");
  if (showsHidden)
    requireHiddenStates(shape);
  else if ((flags & PooledRequests) == 0 && (!shape.hasLogits() || shape.takesWholeTexts))
    failAs<Unsupported>("this model only ",
                        shape.task.purpose == Task::Purpose::Classify ? "scores texts"
                                                                      : "makes embeddings",
                        ": it has no head for logits, and so writes no text");
}

/// A step of whole texts is no faster for being longer than this, as its rows then leave the
/// second cache between the stages.
constexpr uint32_t UsualRowsOfWholeTexts = 512;

uint32_t batchRowsOf(const ModelShape &shape, uint32_t asked) {
  const uint32_t usual = shape.takesWholeTexts ? UsualRowsOfWholeTexts : shape.maxRows;
  return std::min(asked != 0 ? asked : usual, shape.maxRows);
}

SamplingOptions checkedSampling(const IngotRequestOptions &options, size_t promptLength,
                                const ModelShape &shape) {
  const std::span biases(options.logit_biases, options.logit_bias_count);
  for (const IngotLogitBias &bias : biases)
    if (static_cast<uint32_t>(bias.token) >= shape.vocabSize)
      fail("the token ", bias.token, " has a bias, but the vocabulary has the ids 0 to ",
           shape.vocabSize - 1);
  SamplingOptions sampling{.temperature = options.temperature,
                           .topK = options.top_k,
                           .topP = options.top_p,
                           .minP = options.min_p,
                           .repeatPenalty = options.repeat_penalty,
                           .repeatWindow = options.repeat_window,
                           .seed = options.seed,
                           .presencePenalty = options.presence_penalty,
                           .frequencyPenalty = options.frequency_penalty,
                           .promptLength = promptLength,
                           .biases = {biases.begin(), biases.end()},
                           .usesGumbel = (options.flags & INGOT_REQUEST_GUMBEL) != 0};
  sampling.verify();
  return sampling;
}

} // namespace

Engine::Engine(std::unique_ptr<Backend> backend, std::vector<int32_t> stopIds,
               const IngotEngineOptions &options, Drafters drafters)
    : model(std::move(backend)), shape(model->shape()), stopIds(std::move(stopIds)),
      batchRows(batchRowsOf(shape, options.batch_rows)),
      cache(shape, options.kv_cache_bytes, options.prefix_cache_bytes),
      speculator(std::move(drafters)), scheduler(cache, batchRows, shape.takesWholeTexts),
      imageReader(*model), outOfMemory(outOfMemoryMessage()) {
  model->reserveCache(cache.blockCount());
  if (cache.stateCount() != 0)
    model->reserveStates(cache.stateCount());
}

IngotEngineInfo Engine::info() const {
  return {.threads = model->threads(),
          .max_positions = cache.maxPositions(),
          .kv_blocks = cache.blockCount(),
          .free_kv_blocks = static_cast<uint32_t>(cache.freePages() / cache.poolCount()),
          .unfinished_requests = static_cast<uint32_t>(scheduler.unfinishedCount()),
          .waiting_requests = static_cast<uint32_t>(scheduler.waitingCount()),
          .reusable_kv_blocks = static_cast<uint32_t>(cache.idlePages() / cache.poolCount()),
          .preemptions = scheduler.preemptionCount(),
          .state_slots = cache.stateCount(),
          .image_views = imageReader.viewsRead()};
}

uint64_t Engine::submit(std::span<const int32_t> prompt, const IngotRequestOptions &options,
                        const Grammar *grammar) {
  const Task &task = shape.task;
  if ((options.flags & INGOT_REQUEST_EMBED) != 0 && !task.poolsPrompt &&
      !task.defaultPrompt.empty())
    fail("this model leaves its prompt out of an embedding, and ids do not show where that ends; "
         "use "
         "ingot_engine_submit_input");
  return submit(TextInput{.ids = {prompt.begin(), prompt.end()}}, options, grammar);
}

uint64_t Engine::submit(const TextInput &input, const IngotRequestOptions &options,
                        const Grammar *grammar) {
  Request request = makeRequest(input, options);
  if (grammar)
    request.matcher = grammar->start();
  if (!input.views.empty())
    request.images = {input.views, shape.task.images->attendsBothWays};
  const auto port = std::ranges::find(shape.inputs, names::TokenTypes, &Port::name);
  if (port != shape.inputs.end() && !input.types.empty()) {
    if (const int32_t type = std::ranges::max(input.types);
        std::cmp_greater_equal(type, port->limit))
      failAs<Unsupported>("the tokenizer gives a token the type ", type, ", which the model lacks");
    request.tokenTypes = input.types;
  }
  return add(std::move(request), options.group);
}

Request Engine::makeRequest(const TextInput &input, const IngotRequestOptions &options) const {
  const std::vector<int32_t> &prompt = input.ids;
  checkFlags(options.flags, shape);
  speculator.verify(options.speculate);
  checkPrompt(input, shape, cache.maxPositions());
  // The last token is never fed, so it needs no position.
  Request request{.id = lastId + 1,
                  .flags = options.flags,
                  .sampling = checkedSampling(options, prompt.size(), shape),
                  .finalLength = cache.maxPositions() + size_t{1},
                  .finalReason = INGOT_FINISH_CONTEXT,
                  .sequence = {.tokens = {prompt.begin(), prompt.end()},
                               .shares = (options.flags & INGOT_REQUEST_NO_REUSE) == 0 &&
                                         !shape.takesWholeTexts,
                               .scope = options.cache_scope,
                               .marks = {prompt.size(), 0}},
                  .ending = {.kind = INGOT_EVENT_FINISHED, .request = lastId + 1, .token = -1}};
  const size_t newTokens = request.generates() ? options.max_new_tokens : 1;
  if (newTokens != 0 && prompt.size() + newTokens <= request.finalLength) {
    request.finalLength = prompt.size() + newTokens;
    request.finalReason = INGOT_FINISH_LENGTH;
  }
  // What nobody asked for by name must not change the text.
  if (request.generates() &&
      (options.speculate != INGOT_SPECULATE_AUTO || model->invariantRows() != 0))
    request.speculate = options.speculate;
  if (request.has(PooledRequests))
    request.scored = request.pooler.emplace(shape, options.flags, prompt, input.unpooled).first;
  return request;
}

uint64_t Engine::add(Request request, uint64_t group) {
  // A row gives at most one event, and a request one more as it ends.
  const bool mayTakeMore = shape.takesWholeTexts || !request.images.parts.empty();
  events.reserve(2 * std::max(batchRows, mayTakeMore ? request.sequence.tokens.size() : 0));
  scheduler.add(std::move(request), group);
  return ++lastId;
}

void Engine::cancel(uint64_t id) {
  scheduler.remove(id);
  const auto dropped =
      std::ranges::remove(events.begin() + static_cast<ptrdiff_t>(eventsRead), events.end(), id,
                          [](const QueuedEvent &queued) { return queued.event.request; });
  events.erase(dropped.begin(), dropped.end());
}

void Engine::step() {
  events.clear();
  eventsRead = 0;
  if (scheduler.unfinishedCount() == 0)
    return;
  std::span<Request *const> requests;
  try {
    requests = scheduler.plan([&](Request &each) { return imageReader.supply(each, batchRows); });
    imageReader.work();
    if (Request *stranded = scheduler.stranded()) {
      stranded->ending.finish_reason = INGOT_FINISH_ERROR;
      stranded->ending.message =
          "the KV cache is too small for an image of this model, whose tokens "
          "must all be in it at once (for a runner, raise --kv-memory)";
      retire(*stranded);
    }
    if (requests.empty())
      return;
    // Drafts must not make a step so long that its bits change.
    const size_t invariant = model->invariantRows();
    speculator.addDrafts(
        requests, invariant != 0 ? std::min<size_t>(invariant, batchRows) : batchRows, cache);
    run(requests);
    sharedSampling.draw(*model, requests);
  } catch (const std::bad_alloc &) {
    // This work is shared, and grows with the longest request. The others try again.
    Request &longest = scheduler.longest();
    endForLackOfMemory(longest);
    retire(longest);
    return;
  }
  size_t firstRow = 0;
  for (Request *request : requests) {
    const size_t position = request->sequence.cached;
    const size_t firstLogits = std::max(request->firstLogits(), position);
    conclude(*request);
    const size_t end = request->sequence.cached;
    StepRows rows{*model, firstRow, end - position, position};
    if (end > firstLogits && !request->pooler)
      rows.lastWanted = request->firstWanted + (end - 1 - firstLogits);
    if (!request->hasEnded())
      speculator.show(*request, rows);
    firstRow += request->rows + request->draft.size();
  }
  for (Request *request : requests)
    if (request->hasEnded())
      retire(*request);
}

IngotEvent Engine::nextEvent() {
  if (eventsRead == events.size())
    return {.kind = INGOT_EVENT_NONE};
  auto &[event, wanted, showsHidden, embedding, scores] = events[eventsRead];
  if (wanted && shape.hasLogits())
    event.logits = model->logits(*wanted).data();
  if (showsHidden)
    event.hidden = model->output(requireHiddenStates(shape), *wanted).data();
  else if (!embedding.empty())
    event.hidden = embedding.data();
  if (!scores.empty())
    event.scores = scores.data();
  ++eventsRead;
  return event;
}

void Engine::run(std::span<Request *const> requests) {
  batch.clear();
  for (Request *request : requests) {
    const Sequence &sequence = request->sequence;
    const size_t end = sequence.cached + request->rows + request->draft.size();
    request->firstWanted =
        batch.add(sequence, request->draft, sequence.cached, end, request->firstLogits(),
                  request->pooler ? request->pooler->end : SIZE_MAX);
    if (!request->tokenTypes.empty())
      batch.addTypes(request->tokenTypes, sequence.cached, end);
  }
  Batch &input = batch.finish(shape);
  size_t firstRow = 0;
  for (const Request *request : requests) {
    const size_t rows = request->rows + request->draft.size();
    if (const size_t begin = request->sequence.cached; !request->images.parts.empty())
      request->images.write(shape, begin, begin + rows, firstRow, input);
    firstRow += rows;
  }
  const double start = model->now();
  model->run(input);
  if (input.wanted.size() == input.tokens.size())
    speculator.recordStep(input.tokens.size(), model->now() - start);
}

void Engine::conclude(Request &request) {
  request.sequence.cached += request.rows;
  try {
    if (request.has(INGOT_REQUEST_SCORE))
      score(request);
    else if (request.pooler)
      pool(request);
    else if (request.sequence.pending() == 0)
      generate(request);
  } catch (const std::bad_alloc &) {
    endForLackOfMemory(request);
  } catch (const GrammarFault &) {
    request.ending.finish_reason = INGOT_FINISH_ERROR;
    request.ending.message =
        "the model has no token with which the reply could keep to its grammar";
  }
  cache.settle(request.sequence);
}

void Engine::score(Request &request) {
  for (size_t wanted = request.firstWanted; request.scored < request.sequence.cached; ++wanted)
    report(request, INGOT_EVENT_LOGITS, request.scored++, wanted);
  if (request.sequence.pending() == 0)
    request.ending.finish_reason = INGOT_FINISH_LENGTH;
}

void Engine::pool(Request &request) {
  Pooler &pooler = *request.pooler;
  for (size_t wanted = request.firstWanted;
       request.scored < std::min(request.sequence.cached, pooler.end); ++request.scored)
    pooler.add(model->output(pooler.port, wanted++));
  if (request.sequence.pending() != 0)
    return;
  request.pooled = pooler.finish();
  request.ending.finish_reason = request.pooled.empty() ? INGOT_FINISH_ERROR : INGOT_FINISH_LENGTH;
  request.ending.message = request.pooled.empty() ? NotFinite : nullptr;
}

/// Samples exactly as it would without a draft. Where the draft guessed the token, the logits that
/// follow it are already there.
void Engine::generate(Request &request) {
  Sequence &sequence = request.sequence;
  IngotEvent &ending = request.ending;
  ending.drafted_tokens += request.draft.size();
  for (size_t row = 0;; ++row) {
    const size_t wanted = request.firstWanted + row;
    const auto token = row == 0 && request.drawn ? request.drawn : choose(request, wanted);
    if (!token)
      return;
    const auto shown =
        request.has(INGOT_REQUEST_TOKEN_LOGITS) ? std::optional(wanted) : std::nullopt;
    // A grammar allows a stop token only at its end, after which nothing can come.
    const bool heedsStop = request.matcher || !request.has(INGOT_REQUEST_IGNORE_STOP);
    if (heedsStop && std::ranges::count(stopIds, *token) != 0) {
      ending.finish_reason = INGOT_FINISH_STOP;
      ending.token = *token;
      request.endingLogits = shown;
      return;
    }
    if (request.matcher)
      request.matcher->accept(*token);
    sequence.tokens.push_back(*token);
    report(request, INGOT_EVENT_TOKEN, sequence.tokens.size() - 1, shown);
    if (sequence.tokens.size() == request.finalLength) {
      ending.finish_reason = request.finalReason;
      return;
    }
    if (row == request.draft.size() || request.draft[row] != *token)
      return;
    ++sequence.cached;
    ++ending.accepted_tokens;
  }
}

/// The next token, or nothing if that ends the request.
std::optional<int32_t> Engine::choose(Request &request, size_t wanted) {
  IngotEvent &ending = request.ending;
  std::span<const uint32_t> mask;
  if (request.matcher) {
    mask = request.matcher->allowed();
    // A model without a stop token has no other way to end.
    if (std::ranges::all_of(mask, std::logical_not())) {
      if (!request.matcher->isComplete())
        throw GrammarFault();
      ending.finish_reason = INGOT_FINISH_STOP;
      return std::nullopt;
    }
  }
  if (mask.empty() && request.sampling.takesLargestLogit())
    if (const std::optional<int32_t> token = model->likeliest(wanted))
      return token;
  const auto token =
      sampler.sample(model->logits(wanted), request.sequence.tokens, request.sampling, mask);
  if (!token) {
    ending.finish_reason = INGOT_FINISH_ERROR;
    ending.message = NotFinite;
  }
  return token;
}

void Engine::report(const Request &request, uint32_t kind, size_t position,
                    std::optional<size_t> wanted) {
  events.push_back({{.kind = kind,
                     .request = request.id,
                     .token = request.sequence.tokens[position],
                     .position = static_cast<uint32_t>(position),
                     .reused_tokens = request.ending.reused_tokens},
                    wanted,
                    request.has(INGOT_REQUEST_HIDDEN_STATES)});
}

void Engine::endForLackOfMemory(Request &request) {
  request.ending.finish_reason = INGOT_FINISH_ERROR;
  request.ending.message = outOfMemory.c_str();
}

void Engine::retire(Request &request) {
  request.ending.position = request.sequence.tokens.size();
  QueuedEvent &last = events.emplace_back(QueuedEvent{request.ending, request.endingLogits});
  (request.has(INGOT_REQUEST_EMBED) ? last.embedding : last.scores) = std::move(request.pooled);
  scheduler.remove(request.id);
}

} // namespace ingot
