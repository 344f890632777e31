#include "runtime/engine/Tower.h"

#include "runtime/image/Patches.h"
#include "runtime/support/Failures.h"

#include <cmath>

namespace ingot {
namespace {

[[noreturn]] void refuseEntries() {
  failAs<BadModel>("the model's entries for images do not fit together");
}

/// These entries read no tokens.
Batch blankRows(const ModelShape &shape, size_t rows) {
  return Batch::ofSequence(shape, std::vector<int32_t>(rows), 0);
}

} // namespace

Batch batchOfPatches(const ModelShape &entry, const image::View &view,
                     const image::Settings &settings) {
  const image::Patches patches(view, settings);
  Batch batch = blankRows(entry, patches.rows.size());
  for (size_t port = 0; port < entry.inputs.size(); ++port) {
    const std::string &name = entry.inputs[port].name;
    auto &[ids, floats] = batch.inputs[port];
    if (name == names::Pixels)
      floats = patches.pixels();
    else if (name == names::PositionWeights)
      floats = patches.positionWeights();
    else if (name == names::PatchIndex)
      ids = patches.indices();
    else if (name == names::PatchAxes[0])
      ids = patches.rows;
    else if (name == names::PatchAxes[1])
      ids = patches.columns;
    else
      refuseEntries();
  }
  return batch;
}

Tower::Tower(Backend &model)
    : modelShape(model.shape()), settings(*modelShape.task.images),
      encoder(model.openEntry(names::Tower)), projector(model.openEntry(names::Projector)) {
  if (!projector || (!encoder && settings.merge != 1))
    refuseEntries();
  const ModelShape shape = projector->shape();
  for (const Port &output : shape.outputs) {
    const std::optional<size_t> input = modelShape.findInput(output.name);
    if (!input || modelShape.inputs[*input].width != output.width ||
        modelShape.inputs[*input].limit != 0)
      refuseEntries();
  }
  projector->reserveCache(shape.blocksFor(shape.maxRows));
}

void Tower::start(const image::View &view) {
  patches = batchOfPatches((encoder ? encoder : projector)->shape(), view, settings);
  partsDone = 0;
}

std::optional<Features> Tower::advance(double seconds) {
  const double end = projector->now() + seconds;
  while (encoder && !encoder->runPart(patches, partsDone++))
    if (projector->now() > end)
      return std::nullopt;
  return project();
}

Features Tower::read(const image::View &view) {
  start(view);
  return *advance(INFINITY);
}

Batch Tower::projectorBatch(size_t firstToken, size_t tokens) {
  const ModelShape shape = projector->shape();
  const size_t merged = settings.merge * settings.merge;
  Batch batch = blankRows(shape, tokens);
  for (size_t port = 0; port < shape.inputs.size(); ++port) {
    auto &[ids, floats] = batch.inputs[port];
    if (!encoder) {
      const auto copyRows = [&](const auto &all, auto &own) {
        const size_t width = all.size() / patches.tokens.size();
        own.assign(all.data() + firstToken * width, all.data() + (firstToken + tokens) * width);
      };
      copyRows(patches.inputs[port].ids, ids);
      copyRows(patches.inputs[port].floats, floats);
      continue;
    }
    const std::optional<size_t> source = encoder->shape().findOutput(shape.inputs[port].name);
    if (!source)
      refuseEntries();
    floats.clear();
    for (size_t patch = firstToken * merged; patch < (firstToken + tokens) * merged; ++patch) {
      const std::span<const float> row = encoder->output(*source, patch);
      floats.insert(floats.end(), row.begin(), row.end());
    }
  }
  return batch;
}

Features Tower::project() {
  const ModelShape shape = projector->shape();
  const size_t tokens = patches.tokens.size() / (settings.merge * settings.merge);
  Features features;
  for (size_t first = 0; first < tokens; first += shape.maxRows) {
    const size_t count = std::min<size_t>(shape.maxRows, tokens - first);
    projector->run(projectorBatch(first, count));
    for (size_t port = 0; port < shape.outputs.size(); ++port) {
      std::vector<float> &rows = features[shape.outputs[port].name];
      for (size_t token = 0; token < count; ++token) {
        const std::span<const float> row = projector->output(port, token);
        rows.insert(rows.end(), row.begin(), row.end());
      }
    }
  }
  return features;
}

} // namespace ingot
