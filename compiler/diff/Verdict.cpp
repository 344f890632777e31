#include "compiler/diff/Verdict.h"

#include "runtime/support/Error.h"

#include <cmath>
#include <iomanip>

namespace ingot::diff {
namespace {

/// Relative bounds say nothing of numbers so small that their products underflow.
constexpr float Negligible = 1e-30F;

std::string digits(float value) { return concat(std::setprecision(9), value); }

} // namespace

void Verdict::record(const std::string &label, const Snapshot &snapshot, size_t index,
                     bool nonFinite, std::string reason) {
  const StageEntry &stage = description.stages[snapshot.stage];
  size_t first = snapshot.stage;
  while (first > 0 && description.stages[first - 1].ops == stage.ops)
    --first;
  const Snapshot::Origin origin = snapshot.origins[index / snapshot.rows.width];
  byStage.try_emplace(snapshot.stage,
                      StageFault{.stage = description.stages[first].name,
                                 .lastStage = stage.name,
                                 .ops = stage.ops,
                                 .result = label,
                                 .position = origin.position,
                                 .column = static_cast<int64_t>(index) % snapshot.rows.width,
                                 .stepRows = origin.stepRows,
                                 .nonFinite = nonFinite,
                                 .reason = std::move(reason),
                                 .layer = stage.layer});
}

void Verdict::compare(const std::string &label, const Snapshot &actual, const eager::Rows &expected,
                      const eager::Rows &bound) {
  if (actual.rows.count != expected.count || actual.rows.width != expected.width)
    fail("the export's '", label, "' has another shape than this checkpoint's");
  for (size_t i = 0; i < expected.values.size(); ++i) {
    const float got = actual.rows.values[i];
    const float want = expected.values[i];
    if (std::isfinite(got) && std::abs(got - want) <= bound.values[i] + Negligible)
      continue;
    if (!std::isfinite(got) && !std::isfinite(want))
      record(label, actual, i, true,
             concat("is ", got, ", as in eager: the model overflows this type"));
    else
      record(label, actual, i, !std::isfinite(got),
             concat("is ", digits(got), ", and eager gives ", digits(want), " +- ",
                    std::setprecision(2), bound.values[i]));
    return;
  }
  if (actual.wrongSums)
    record(label, actual, *actual.wrongSums, false, "starts an int8 block with wrong sums");
}

void Verdict::compareWholeRun(Backend &backend, const Sweep &sweep,
                              std::span<const TracedOutput> outputs) {
  std::vector<size_t> compared(outputs.size());
  for (const Batch &step : sweep) {
    backend.run(step);
    for (size_t place = 0; place < outputs.size(); ++place) {
      const auto &[port, onlyWanted, label, traced, ids] = outputs[place];
      size_t &index = compared[place];
      for (size_t row = 0; row < (onlyWanted ? step.wanted : step.tokens).size(); ++row) {
        const std::span<const float> values = backend.output(port, row);
        if (const auto token = port == 0 ? backend.likeliest(row) : std::nullopt;
            token && *token != std::ranges::max_element(values) - values.begin()) {
          record(label, traced, index, false,
                 concat("starts a row whose likeliest token is not ", *token, ", as the GPU says"));
          return;
        }
        for (int64_t column = 0; column < traced.rows.width; ++column) {
          const float value = values[ids.empty() ? column : ids[column]];
          if (value != traced.rows.values[index]) {
            record(label, traced, index, false,
                   concat("is ", digits(value), " when the stages run without a pause, and ",
                          digits(traced.rows.values[index]),
                          " one by one: some stage has a race, or reads stale memory"));
            return;
          }
          ++index;
        }
      }
    }
  }
}

std::vector<StageFault> Verdict::faults() const {
  std::vector<StageFault> faults;
  for (const auto &[stage, fault] : byStage) {
    faults.push_back(fault);
    if (fault.nonFinite)
      break;
  }
  return faults;
}

} // namespace ingot::diff
