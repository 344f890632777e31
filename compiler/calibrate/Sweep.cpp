#include "compiler/calibrate/Sweep.h"

#include "compiler/calibrate/Spill.h"
#include "compiler/eager/Tape.h"

using namespace mlir;

namespace ingot::calibration {
namespace {

using eager::Rows;

/// Ops that need nothing of those before them but the residual stream.
struct Part {
  Value input; ///< Null in the first.
  std::vector<Operation *> ops;
  /// The input of all sequences in turn.
  std::span<const uint16_t> inputs;

  Value output() const { return ops.back()->getResult(0); }
};

/// Cuts after each sum that is all that later ops read. Every part computes the angles for itself.
std::vector<Part> cutIntoParts(eager::Tape::Ops ops) {
  const auto angles = llvm::filter_to_vector(ops, llvm::IsaPred<llm::AnglesOp>);
  std::vector<Part> parts{{.ops = {angles.begin(), angles.end()}}};
  Operation *lastReader = ops.front();
  for (Operation *op : ops) {
    if (isa<llm::AnglesOp>(op))
      continue;
    parts.back().ops.push_back(op);
    if (isa<llm::AddOp>(op) && !op->isBeforeInBlock(lastReader))
      parts.push_back({.input = op->getResult(0), .ops = {angles.begin(), angles.end()}});
    for (Operation *user : op->getUsers())
      if (lastReader->isBeforeInBlock(user))
        lastReader = user;
  }
  return parts;
}

/// Empty unless the op reads a matrix.
std::string matrixOf(Operation *op) {
  if (!isa<llm::LinearOp, llm::EmbeddingOp>(op))
    return {};
  return llm::labelOf(op->getOperand(1).getDefiningOp()).str();
}

class Sweep {
public:
  Sweep(const Checkpoint &checkpoint, const Text &text, const std::set<std::string> &names,
        eager::Workers &workers)
      : checkpoint(checkpoint), text(text), workers(workers), tape(checkpoint, workers),
        parts(cutIntoParts(tape.ops())), slopes(text.size()) {
    for (const std::vector<int32_t> &ids : text)
      starts.push_back(starts.back() + std::ssize(ids));
    for (Operation *op : tape.ops())
      if (names.contains(matrixOf(op)))
        firstReaders.try_emplace(matrixOf(op), op);
  }

  void forward(const Notify &notify) {
    Progress progress(notify, "running the text", (parts.size() - 1) * text.size());
    for (size_t index = 0; index + 1 < parts.size(); ++index) {
      const int64_t width = llm::widthOf(parts[index].output());
      std::vector<uint16_t> outputs(starts.back() * width);
      for (size_t sequence = 0; sequence < text.size(); ++sequence, progress.advance()) {
        run(parts[index], sequence);
        const std::vector<float> &values = tape.value(parts[index].output()).values;
        narrow(FloatType::BF16, values.data(), values.size(), &outputs[starts[sequence] * width]);
      }
      parts[index + 1].inputs = spill.keep(outputs);
    }
  }

  void backward(const Notify &notify, const Measured &measured) {
    Progress progress(notify, "measuring what errors cost", parts.size() * text.size());
    for (const Part &part : llvm::reverse(parts)) {
      for (size_t sequence = 0; sequence < text.size(); ++sequence, progress.advance()) {
        run(part, sequence);
        if (&part == &parts.back())
          tape.probe(sequence);
        else
          tape.addGradient(part.output(), std::move(slopes[sequence]));
        tape.backward(part.ops, [&](Operation *op, const Rows &slope) { observe(op, slope); });
        if (part.input)
          slopes[sequence] = tape.gradient(part.input);
      }
      for (Operation *op : part.ops)
        if (const auto first = firstReaders.find(matrixOf(op));
            first != firstReaders.end() && first->second == op)
          measured(first->first, pending.extract(first->first).mapped());
    }
  }

private:
  void run(const Part &part, size_t sequence) {
    tape.start(text[sequence]);
    if (part.input) {
      Rows rows(std::ssize(text[sequence]), llm::widthOf(part.input));
      widen(FloatType::BF16, &part.inputs[starts[sequence] * rows.width], rows.values.size(),
            rows.values.data());
      tape.set(part.input, std::move(rows));
    }
    tape.forward(part.ops);
  }

  void observe(Operation *op, const Rows &slope) {
    const std::string name = matrixOf(op);
    if (!firstReaders.contains(name))
      return;
    const Tensor &tensor = *checkpoint.tensors.at(name);
    Sensitivity &sensitivity = pending.try_emplace(name, tensor.rows, tensor.columns).first->second;
    if (auto linear = dyn_cast<llm::LinearOp>(op))
      sensitivity.addLinear(tape.inputOf(linear), slope, workers);
    else
      sensitivity.addLookup(tape.idsOf(cast<llm::EmbeddingOp>(op)), slope, workers);
  }

  const Checkpoint &checkpoint;
  const Text &text;
  /// The tokens before each sequence, and then all.
  std::vector<int64_t> starts{0};
  eager::Workers &workers;
  eager::Tape tape;
  Spill spill;
  std::vector<Part> parts;
  /// For each sequence, the gradient of the residual stream where the sweep has got to.
  std::vector<Rows> slopes;
  /// A tied matrix has two readers, and is not known until the sweep is back at the first.
  std::map<std::string, Operation *> firstReaders;
  std::map<std::string, Sensitivity> pending;
};

} // namespace

void measureSensitivities(const Checkpoint &checkpoint, const Text &text,
                          const std::set<std::string> &names, eager::Workers &workers,
                          const Notify &notify, const Measured &measured) {
  Sweep sweep(checkpoint, text, names, workers);
  sweep.forward(notify);
  sweep.backward(notify, measured);
}

} // namespace ingot::calibration
