#include "compiler/calibrate/Sweep.h"

#include "compiler/calibrate/Arrays.h"
#include "compiler/eager/Experts.h"
#include "compiler/eager/Tape.h"
#include "runtime/support/Text.h"

using namespace mlir;

namespace ingot::calibration {
namespace {

using eager::Rows;
using Measured = function_ref<void(const std::string &name, const Sensitivity::Builder &)>;

/// The excerpt has this share of the text's tokens, within these bounds.
constexpr int64_t ExcerptShare = 16;
constexpr int64_t LeastExcerpt = 128;
constexpr int64_t MostExcerpt = 1024;
constexpr int64_t SnippetLength = 32;

/// A few sequences of snippets from all over the text. Each starts as the text does, since a model
/// treats its first token like no other.
Text excerptOf(const Text &text, int64_t contextLength) {
  const int64_t tokens = tokensIn(text);
  const int64_t wanted =
      std::min(std::clamp(tokens / ExcerptShare, LeastExcerpt, MostExcerpt), tokens);
  const size_t length = std::min({wanted, SequenceLength, contextLength});
  Text excerpt(wanted / length);
  std::vector<size_t> left;
  for (const Ids &ids : text)
    left.push_back(ids.size());
  size_t source = 0;
  for (Ids &ids : excerpt) {
    ids = {text[source].front()};
    for (; ids.size() < length; source = (source + 1) % text.size()) {
      const auto count = std::min<size_t>({SnippetLength, left[source], length - ids.size()});
      llvm::append_range(ids, std::span(text[source]).subspan(left[source] -= count, count));
    }
  }
  return excerpt;
}

/// Ops that need nothing of those before them but the residual stream.
struct Part {
  Value input; ///< Null in the first.
  std::vector<Operation *> ops;
  /// The input of all sequences in turn.
  std::vector<uint16_t> inputs;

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
std::string nameOfMatrix(Operation *op) {
  llm::WeightOp matrix = llm::matrixOf(op);
  return matrix ? matrix.getLabel().str() : "";
}

class Sweep {
public:
  Sweep(const Checkpoint &checkpoint, const Text &text, const std::set<std::string> &names,
        eager::Workers &workers)
      : checkpoint(checkpoint), text(text), tape(checkpoint, workers),
        parts(cutIntoParts(tape.ops())), slopes(text.size()) {
    for (const std::vector<int32_t> &ids : text)
      starts.push_back(starts.back() + std::ssize(ids));
    for (Operation *op : tape.ops())
      if (names.contains(nameOfMatrix(op)))
        firstReaders.try_emplace(nameOfMatrix(op), op);
  }

  void forward(const Notify &notify) {
    Progress progress(notify, "calibration: running an excerpt exactly",
                      (parts.size() - 1) * text.size());
    for (size_t index = 0; index + 1 < parts.size(); ++index) {
      const int64_t width = llm::widthOf(parts[index].output());
      std::vector<uint16_t> outputs(starts.back() * width);
      for (size_t sequence = 0; sequence < text.size(); ++sequence, progress.advance()) {
        run(parts[index], sequence);
        const std::vector<float> &values = tape.value(parts[index].output()).values;
        narrow(FloatType::BF16, values.data(), values.size(), &outputs[starts[sequence] * width]);
      }
      parts[index + 1].inputs = std::move(outputs);
    }
  }

  void backward(const Notify &notify, Measured measured) {
    Progress progress(notify, "calibration: measuring what errors cost",
                      parts.size() * text.size());
    for (const Part &part : llvm::reverse(parts)) {
      for (size_t sequence = 0; sequence < text.size(); ++sequence, progress.advance()) {
        run(part, sequence);
        // What a model predicts from one token is so fragile that it would take all spare bits.
        if (&part == &parts.back())
          tape.probe(sequence, /*firstRow=*/1);
        else
          tape.addGradient(part.output(), std::move(slopes[sequence]));
        tape.backward(part.ops, [&](Operation *op, const Rows &slope) { observe(op, slope); });
        if (part.input)
          slopes[sequence] = tape.gradient(part.input);
      }
      for (Operation *op : part.ops)
        if (const auto first = firstReaders.find(nameOfMatrix(op));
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
    const std::string name = nameOfMatrix(op);
    if (!firstReaders.contains(name))
      return;
    const Tensor &tensor = *checkpoint.tensors.at(name);
    Sensitivity::Builder &sensitivity =
        pending.try_emplace(name, tensor.rows, tensor.columns).first->second;
    auto linear = dyn_cast<llm::LinearOp>(op);
    if (!linear)
      sensitivity.addLookup(tape.idsOf(cast<llm::EmbeddingOp>(op)), slope);
    else if (!linear.getRoute())
      sensitivity.addLinear(tape.inputOf(linear), slope);
    else
      for (const eager::ExpertRows &own : eager::ExpertRows::of(tape.value(linear.getRoute())))
        sensitivity.addLinear(own.gather(tape.inputOf(linear), tensor.columns),
                              own.gather(slope, tensor.rows / linear.getExpertsAttr().getInt()),
                              own.expert);
  }

  const Checkpoint &checkpoint;
  const Text &text;
  /// The tokens before each sequence, and then all.
  std::vector<int64_t> starts{0};
  eager::Tape tape;
  std::vector<Part> parts;
  /// For each sequence, the gradient of the residual stream where the sweep has got to.
  std::vector<Rows> slopes;
  /// A tied matrix has two readers, and is not known until the sweep is back at the first.
  std::map<std::string, Operation *> firstReaders;
  std::map<std::string, Sensitivity::Builder> pending;
};

} // namespace

std::map<std::string, Sensitivity> measureSensitivities(const Checkpoint &checkpoint,
                                                        const Text &text,
                                                        const std::set<std::string> &names,
                                                        SavedSteps &steps, eager::Workers &workers,
                                                        const Notify &notify) {
  const std::vector<std::string> numbered(names.begin(), names.end());
  std::string_view bytes =
      steps.take(concat("sensitivities ", listed(names)), [&](const OutputFile &file) {
        const Text excerpt = excerptOf(text, checkpoint.config.contextLength);
        Sweep sweep(checkpoint, excerpt, names, workers);
        sweep.forward(notify);
        sweep.backward(
            notify, [&](const std::string &name, const Sensitivity::Builder &sensitivity) {
              if (!sensitivity.isFinite())
                refuseNotFinite(name);
              const auto number =
                  static_cast<int32_t>(llvm::lower_bound(numbered, name) - numbered.begin());
              file.append(bytesOf(std::array{number}));
              file.append(sensitivity.serialize());
            });
      });
  std::map<std::string, Sensitivity> sensitivities;
  while (!bytes.empty()) {
    const std::string &name = numbered.at(takeFront<int32_t>(bytes, 1).front());
    sensitivities.try_emplace(name, bytes, checkpoint.tensors.at(name)->columns);
  }
  return sensitivities;
}

} // namespace ingot::calibration
