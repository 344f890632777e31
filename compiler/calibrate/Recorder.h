#pragma once

#include "compiler/calibrate/Inputs.h"
#include "compiler/calibrate/SavedSteps.h"
#include "compiler/calibrate/Text.h"
#include "runtime/device/RunnableModel.h"

namespace ingot::calibration {

/// The labels of the ops that make a linear's operands.
struct Operands {
  std::string input;
  /// Empty without experts.
  std::string route;
  int64_t choices = 0;
  /// Whether each choice has a part of the input to itself.
  bool hasParts = false;

  auto operator<=>(const Operands &) const = default;
};

/// A text, and all that the model's linears were given on it.
struct Recording {
  using Runs = std::vector<std::span<const Inputs::Block>>;

  /// The inputs, of so many columns, that each of the experts was given.
  std::vector<Runs> inputsOfExperts(const Operands &of, int64_t columns, int64_t experts) const;

  Text text;
  /// By the label of the op that made it. A row of a route is its floats, padded to whole blocks.
  std::map<std::string, Runs> values;
  /// By the linear's label.
  std::map<std::string, Operands> operands;
};

/// Runs the text on Ingot's own kernels, in a temporary 8-bit export. Where it samples the text,
/// the recording costs nothing more.
class Recorder {
public:
  Recorder(const Checkpoint &checkpoint, std::vector<Start> given);

  /// Differs if the weights, the kernels or the text do.
  uint64_t identity() const;

  /// It points into `steps`.
  Recording record(SavedSteps &steps, const Notify &notify) const;

private:
  std::vector<Start> starts;
  int64_t longest = 0;
  std::shared_ptr<const RunnableModel> model;
  std::map<std::string, Operands> operands;
};

} // namespace ingot::calibration
