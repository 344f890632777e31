#include "runtime/engine/Speculator.h"

#include "runtime/support/Failures.h"

#include <algorithm>

namespace ingot {
namespace {

/// With the token that is fed anyway, these fill one tile of eight rows, or two of four.
constexpr size_t MaxDraft = 7;
/// Chances are noisy, and below this one a row could gain little even if it were free.
constexpr double LeastChance = 0.15;
/// What a drafter's step is taken to cost, in the model's steps, unless that is measured.
constexpr double AssumedGuessCost = 0.08;
/// The share of the time that goes to trying a drafter which does not seem to pay.
constexpr double TrialShare = 0.01;
/// The weight of the latest step in a request's means.
constexpr double Learning = 0.05;

} // namespace

/// What a request gains by a token and pays for guesses and rows, in one unit of time.
class Speculator::Prices {
public:
  /// The step has `ownRows` without drafts, and `rows` so far.
  Prices(const StepTimes &steps, size_t ownRows, size_t rows, const Speculation &history)
      : plainToken(steps.seconds(ownRows) / static_cast<double>(ownRows)),
        // A token is worth the time that it takes on average, which speculation itself shortens.
        token(plainToken * std::min(history.meanCost / history.meanTokens, 1.0)), steps(steps),
        rows(rows) {}

  void chargeForGuesses(const StepTimes &times, size_t sharers) {
    guessTimes = times;
    guessScale = times.isMeasured() ? 1 : AssumedGuessCost * steps.seconds(1) / times.seconds(1);
    guessSharers = sharers;
  }

  /// Of one more row, after so many more.
  double row(size_t after = 0) const {
    return steps.seconds(rows + after + 1) - steps.seconds(rows + after);
  }
  /// Of a guess that reads so many rows, in a batch with the other requests' guesses.
  double guess(size_t backlog = 1) const {
    return guessScale * guessTimes.seconds(backlog * guessSharers) /
           static_cast<double>(guessSharers);
  }
  /// What a row with this chance gains, less its cost.
  double surplus(double chance, size_t after = 0) const {
    return (chance < LeastChance ? 0 : chance * token) - row(after);
  }

  /// What a whole draft can be expected to gain, once the backlog is read.
  double surplusOf(const Track &track, size_t limit) const {
    double total = 0;
    double survival = 1;
    for (size_t number = 0; number < limit; ++number) {
      survival *= track.prospect(number);
      const double gain = surplus(survival, number) - guess();
      if (gain <= 0)
        break;
      total += gain;
    }
    return total;
  }

  const double plainToken;

private:
  double token;
  StepTimes steps;
  size_t rows;
  StepTimes guessTimes;
  double guessScale = 0;
  size_t guessSharers = 1;
};

void Speculator::verify(uint32_t kind) const {
  if (kind > INGOT_SPECULATE_AUTO)
    fail("this version of Ingot does not know the kind of speculation ", kind);
  if (kind != INGOT_SPECULATE_OFF && kind != INGOT_SPECULATE_AUTO &&
      std::ranges::count(drafters, kind, &Drafter::kind) == 0)
    failAs<Unsupported>("this model has no draft model to speculate with; `ingot export --draft` "
                        "adds one");
}

/// A request that names its drafter is priced as if it ran alone on a usual machine, and so gets
/// the same drafts in every run.
Speculator::Prices Speculator::pricesFor(const Job &job, const Drafter &drafter) const {
  const Request &request = *job.request;
  const bool isAuto = request.speculate == INGOT_SPECULATE_AUTO;
  Prices prices = isAuto ? Prices(stepTimes, ownRows, ownRows + draftRows, request.speculation)
                         : Prices({}, 1, 1 + request.draft.size(), request.speculation);
  if (const StepTimes *times = drafter.times())
    prices.chargeForGuesses(isAuto ? *times : StepTimes(), isAuto ? jobs.size() : 1);
  return prices;
}

void Speculator::addDrafts(std::span<Request *const> requests, size_t batchRows,
                           KvCache &cache) try {
  jobs.clear();
  ownRows = 0;
  draftRows = 0;
  for (Request *request : requests) {
    ownRows += request->rows;
    const Sequence &sequence = request->sequence;
    const bool hasTimes = request->speculate != INGOT_SPECULATE_AUTO || stepTimes.isMeasured();
    if (request->speculate != INGOT_SPECULATE_OFF && sequence.pending() == 1 && hasTimes)
      jobs.push_back(
          {request, std::min(MaxDraft, request->finalLength - sequence.tokens.size() - 1)});
  }
  spareRows = batchRows - std::min(ownRows, batchRows);
  for (Job &job : jobs) {
    for (size_t index = 0; index < drafters.size(); ++index)
      if (Track *track = trackOf(*job.request, index))
        track->update(job.request->sequence.tokens);
    chooseDrafter(job);
  }
  for (const auto &drafter : drafters)
    runDrafter(*drafter);

  for (const Job &job : jobs) {
    Request &request = *job.request;
    const size_t length = request.sequence.tokens.size();
    const size_t end = cache.grow(request.sequence, length, length + request.draft.size());
    request.draft.resize(end - length);
    Speculation &history = request.speculation;
    history.meanTokens += Learning * (job.tokens - history.meanTokens);
    history.meanCost += Learning * (job.cost - history.meanCost);
  }
} catch (const std::bad_alloc &) {
  // Speculation only saves time.
  for (Request *request : requests) {
    request->draft.clear();
    request->speculation = {};
  }
}

Track *Speculator::trackOf(Request &request, size_t drafter) {
  if (request.speculate != INGOT_SPECULATE_AUTO && request.speculate != drafters[drafter]->kind())
    return nullptr;
  auto &tracks = request.speculation.tracks;
  tracks.resize(drafters.size());
  if (!tracks[drafter])
    tracks[drafter] = drafters[drafter]->follow(request.sequence, request.sampling);
  return tracks[drafter].get();
}

void Speculator::show(Request &request, const StepRows &rows) try {
  for (size_t index = 0; index < drafters.size(); ++index)
    if (Track *track = drafters[index]->readsSteps() ? trackOf(request, index) : nullptr)
      drafters[index]->read(*track, request.sequence, rows);
} catch (const std::bad_alloc &) {
  request.speculation = {};
}

/// Takes the drafter that promises most. One that would first have to read a backlog waits until
/// that has cost the request as much in lost gains as reading it would, so a short reply to a long
/// prompt does without it. One that promises nothing gets a trial now and then.
///
/// Say a draft model would save 4 ms a step, but needs 90 ms to read the prompt and 2 ms to guess.
/// Each step without it adds 4 ms to the savings, so the 23rd step takes it. From then on it has no
/// backlog, and is chosen for as long as it saves most.
void Speculator::chooseDrafter(Job &job) {
  const size_t limit = std::min(job.limit, spareRows);
  if (limit == 0)
    return;
  Speculation &history = job.request->speculation;
  const bool mustSave = job.request->speculate == INGOT_SPECULATE_AUTO;
  const auto choose = [&](size_t index) {
    job.drafter = drafters[index].get();
    job.track = history.tracks[index].get();
  };
  double best = 0;
  for (size_t index = 0; index < drafters.size(); ++index) {
    const Track *track = trackOf(*job.request, index);
    if (!track || track->prospect(0) == 0)
      continue;
    const Prices prices = pricesFor(job, *drafters[index]);
    const double surplus = prices.surplusOf(*track, limit);
    const double backlog = mustSave ? prices.guess(track->backlog()) - prices.guess() : 0;
    if (surplus - backlog > best) {
      best = surplus - backlog;
      choose(index);
    } else if (drafters[index]->times() && (surplus > best || !job.drafter)) {
      history.savings += std::max(surplus - best, TrialShare * prices.plainToken);
      if (history.savings >= backlog + prices.guess())
        choose(index);
    }
  }
}

/// All jobs of one drafter get a token at a time, so that they share its steps.
void Speculator::runDrafter(Drafter &drafter) {
  while (true) {
    guessing.clear();
    for (const Job &job : jobs)
      if (job.drafter == &drafter)
        guessing.push_back(job.track);
    if (guessing.empty())
      return;
    drafter.guess(guessing);
    for (Job &job : jobs)
      if (job.drafter == &drafter && !takeGuess(job))
        job.drafter = nullptr;
  }
}

/// Adds the latest guess to the draft if it pays for its row. Returns whether to guess again.
bool Speculator::takeGuess(Job &job) {
  std::vector<int32_t> &draft = job.request->draft;
  const Track &track = *job.track;
  if (track.guesses.size() == draft.size())
    return false;
  if (job.drafter->times())
    job.request->speculation.savings = 0;
  const Prices prices = pricesFor(job, *job.drafter);
  job.cost += prices.guess() / prices.plainToken;
  job.survival *= track.chances.back();
  if (spareRows == 0 || prices.surplus(job.survival) <= 0)
    return false;
  draft.push_back(track.guesses.back());
  job.tokens += job.survival;
  job.cost += prices.row() / prices.plainToken;
  ++draftRows;
  --spareRows;
  return draft.size() < job.limit && spareRows != 0 &&
         prices.surplus(job.survival * track.prospect(draft.size()), 1) > prices.guess();
}

} // namespace ingot
