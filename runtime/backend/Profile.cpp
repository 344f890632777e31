#include "runtime/backend/Profile.h"

#include "runtime/model/Routes.h"

#include <algorithm>
#include <set>

namespace ingot {
namespace {

void addWork(Profile::Row &row, const IngotStage &stage, const Batch &batch,
             std::optional<size_t> expertsRead) {
  const size_t rows = stage.only_wanted_rows ? batch.wanted.size() : batch.tokens.size();
  if (rows == 0)
    return;
  row.calls += 1;
  uint64_t weightBytes = stage.weight_bytes;
  if (stage.experts != 0)
    weightBytes =
        weightBytes / stage.experts *
        expertsRead.value_or(std::min<size_t>(stage.experts, rows * stage.experts_per_row));
  row.bytes += static_cast<double>(weightBytes);
  row.macs += static_cast<double>(stage.macs_per_row * rows);
  if (stage.macs_per_position == 0 && stage.bytes_per_position == 0 && stage.state_bytes == 0)
    return;

  const auto rowAt = [&](size_t i) { return stage.only_wanted_rows ? batch.wanted[i] : i; };
  for (size_t i = 0; i < rows; ++i) {
    const uint64_t visible = batch.positions[rowAt(i)] + 1;
    const uint64_t attended = stage.window ? std::min<uint64_t>(visible, stage.window) : visible;
    row.macs += static_cast<double>(attended * stage.macs_per_position);
    if (i + 1 == rows || batch.sequences[rowAt(i + 1)] != batch.sequences[rowAt(i)])
      row.bytes += static_cast<double>(attended * stage.bytes_per_position + stage.state_bytes);
  }
}

} // namespace

Profile::Profile(std::span<const IngotStage> stages) : stages(stages), expertsRead(stages.size()) {
  std::vector<Row> rows;
  for (const IngotStage &stage : stages) {
    const std::string_view kind = stage.name_in_layer ? stage.name_in_layer : stage.name;
    rowOfStage.push_back(std::ranges::find(rows, kind, &Row::kind) - rows.begin());
    if (rowOfStage.back() == rows.size())
      rows.push_back({.kind = std::string(kind)});
  }
  phases.fill(rows);
}

void Profile::countExperts(size_t stage, const IngotStep &step) {
  std::set<int64_t> chosen;
  forEachChosenExpert(stages[stage], step, [&](int64_t expert) { chosen.insert(expert); });
  expertsRead[stage] = chosen.size();
}

void Profile::add(const Batch &batch, std::span<const double> seconds) {
  std::vector<Row> &rows = phases[batch.wanted.size() == batch.tokens.size() ? 1 : 0];
  for (size_t index = 0; index < stages.size(); ++index) {
    Row &row = rows[rowOfStage[index]];
    row.seconds += seconds[index];
    addWork(row, stages[index], batch, expertsRead[index]);
  }
}

} // namespace ingot
