// stage.scan. A task of an op with a state is some columns, which depend on no others, for all
// rows of the step. It holds their part of a sequence's state in scratch memory from row to row.
// Every row does the same arithmetic on the same floats, wherever the steps begin and end.
#include "compiler/codegen/cpu/Kernel.h"
#include "compiler/codegen/cpu/UncachedAttention.h"
#include "compiler/codegen/kernels/Math.h"
#include "runtime/support/Error.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// A task's part of a state: lines of floats, which lie `stride` bytes apart in a slot. Without
/// a `state`, every sequence starts from zeros and leaves nothing.
class StatePart {
public:
  StatePart(Kernel &k, Value state, Val offset, int64_t lines, int64_t lineLength, int64_t stride)
      : k(k), state(state), offset(offset), lines(lines), lineBytes(lineLength * FloatBytes),
        stride(stride), lanes(std::gcd(lineLength, int64_t{32})),
        held(k.scratch(lines * lineBytes)) {}

  Val line(const Operand &number) const { return held + k.index(number) * lineBytes; }

  void loadFor(Val first) const {
    const auto clear = [&] {
      k.loop(0, lines * lineBytes, lanes * FloatBytes,
             [&](Val at) { (held + at).store(k.constant(F32, 0, lanes)); });
    };
    if (!state) {
      clear();
      return;
    }
    const Val slot = k.stateSource(k.sequence(first));
    k.when(slot < 0, clear, [&] {
      forEachVector(slot, [&](Val own, Val stored) { own.store(stored.load(F32, lanes)); });
    });
  }

  void storeAfter(Val row) const {
    if (!state)
      return;
    const Val slot = k.stateTarget(row);
    k.when(slot > -1, [&] {
      forEachVector(slot, [&](Val own, Val stored) { stored.store(own.load(F32, lanes)); });
    });
  }

private:
  void forEachVector(Val slot, function_ref<void(Val own, Val stored)> body) const {
    const Val stored = k.row(state, slot) + offset;
    k.loop(0, lines, 1, [&](Val number) {
      k.loop(0, lineBytes, lanes * FloatBytes,
             [&](Val at) { body(line(number) + at, stored + number * stride + at); });
    });
  }

  Kernel &k;
  Value state;
  Val offset;
  int64_t lines;
  int64_t lineBytes;
  int64_t stride;
  int64_t lanes;
  Val held;
};

using llm::widthOf;

/// The address of a row of an operand or of the result of the op within a scan; for a vector, which
/// has a stride of 0, that of its start.
Val rowOf(Kernel &k, Value value, Val row) {
  auto scan = cast<stage::ScanOp>(value.getParentRegion()->getParentOp());
  return k.row(isa<BlockArgument>(value) ? scan.getInputFor(value) : scan.getOutput(), row);
}

Value stateOf(Operation *op) { return cast<stage::ScanOp>(op->getParentOp()).getState(); }

/// Calls `body` with the columns of a task: enough of each row to be read as a stream, unless that
/// leaves workers idle.
void withColumnsPerTask(Kernel &k, llm::ConvolveOp op, function_ref<void(int64_t)> body) {
  const int64_t width = widthOf(op.getInput());
  const int64_t wide = std::gcd(width, int64_t{512});
  const int64_t narrow = std::gcd(width, int64_t{64});
  if (wide == narrow)
    body(wide);
  else
    k.when(k.workers() > width / wide, [&] { body(narrow); }, [&] { body(wide); });
}

/// One strip of one head of the delta rule.
class Strip {
public:
  Strip(Kernel &k, llm::DeltaRuleOp op, Val number)
      : k(k), op(op), keyDim(op.getKeyDimAttr().getInt()), heads(widthOf(op.getDt())),
        lanes(widthFor(op)), columnOffset(number * (lanes * FloatBytes)),
        head(number * lanes / (widthOf(op.getValue()) / heads)),
        state(k, stateOf(op), columnOffset * keyDim, keyDim, lanes, lanes * FloatBytes) {
    const int64_t keyHeads = widthOf(op.getKey()) / keyDim;
    keyOffset =
        (op.getTiled() ? head % keyHeads : head / (heads / keyHeads)) * (keyDim * FloatBytes);
  }

  static int64_t widthFor(llm::DeltaRuleOp op) {
    return stage::stripWidth(widthOf(op.getValue()) / widthOf(op.getDt()));
  }

  void run(Val first, Val end) {
    state.loadFor(first);
    if (op.getAdditive())
      add(first, end);
    else
      correct(first, end);
  }

private:
  void add(Val first, Val end) {
    k.loop(first, end, 1, [&](Val row) {
      const Val decay = decayAt(row);
      const Val change = valueAt(row) * ofHead(rowOf(k, op.getBeta(), row));
      // With a single sum, each line would wait for the last.
      const std::array sums = {Var(zeros()), Var(zeros())};
      const int64_t step = std::gcd(keyDim, std::ssize(sums));
      k.loop(0, keyDim, step, [&](Val even) {
        for (int64_t n = 0; n < step; ++n) {
          const Val line = update(row, even + n, decay, change);
          sums[n].set(k.fma(line, element(op.getQuery(), row, even + n), sums[n].get()));
        }
      });
      (rowOf(k, op, row) + columnOffset).store(sums[0].get() + sums[1].get());
      state.storeAfter(row);
    });
  }

  /// The pass that updates the state for a row also finds what it holds for the next row's key.
  void correct(Val first, Val end) {
    const Var recalled(zeros());
    k.loop(0, keyDim, 1, [&](Val i) {
      recalled.set(
          k.fma(state.line(i).load(F32, lanes), element(op.getKey(), first, i), recalled.get()));
    });
    k.loop(first, end, 1, [&](Val row) {
      const Val decay = decayAt(row);
      const Val change =
          (valueAt(row) - recalled.get() * decay) * ofHead(rowOf(k, op.getBeta(), row));
      const Val next = (row + 1).min(end - 1);
      const Var result(zeros());
      recalled.set(zeros());
      k.loop(0, keyDim, 1, [&](Val i) {
        const Val line = update(row, i, decay, change);
        result.set(k.fma(line, element(op.getQuery(), row, i), result.get()));
        recalled.set(k.fma(line, element(op.getKey(), next, i), recalled.get()));
      });
      (rowOf(k, op, row) + columnOffset).store(result.get());
      state.storeAfter(row);
    });
  }

  Val update(Val row, Val i, Val decay, Val change) {
    const Val line =
        k.fma(change, element(op.getKey(), row, i), state.line(i).load(F32, lanes) * decay);
    state.line(i).store(line);
    return line;
  }

  Val valueAt(Val row) { return (rowOf(k, op.getValue(), row) + columnOffset).load(F32, lanes); }
  Val zeros() { return k.constant(F32, 0, lanes); }
  Val ofHead(Val floats) const { return (floats + head * FloatBytes).load(F32); }
  Val element(Value rows, Val row, Val i) {
    return (rowOf(k, rows, row) + keyOffset + i * FloatBytes).load(F32);
  }

  Val decayAt(Val row) {
    return decayOf(k, ofHead(rowOf(k, op.getRates(), row)), ofHead(rowOf(k, op.getDt(), row)));
  }

  Kernel &k;
  llm::DeltaRuleOp op;
  int64_t keyDim;
  int64_t heads;
  int64_t lanes;
  Val columnOffset;
  Val head;
  StatePart state;
  Val keyOffset;
};

void convolve(Kernel &k, llm::ConvolveOp op, int64_t columns, Val task) {
  const int64_t rowBytes = widthOf(op.getInput()) * FloatBytes;
  const int64_t past = widthOf(op.getTaps()) / widthOf(op.getInput()) - 1;
  const int64_t lanes = std::gcd(columns, int64_t{32});
  const Val offset = task * (columns * FloatBytes);
  const StatePart state(k, stateOf(op), offset, past, columns, rowBytes);
  k.forEachRun(stage::RowSet::All, k.index(0), k.rowCount(), [&](Val first, Val end) {
    state.loadFor(first);
    k.loop(first, end, 1, [&](Val row) {
      k.loop(0, columns * FloatBytes, lanes * FloatBytes, [&](Val at) {
        Val sum = k.constant(F32, 0, lanes);
        for (int64_t tap = 0; tap <= past; ++tap) {
          const Val source = tap < past ? state.line(tap) : rowOf(k, op.getInput(), row) + offset;
          const Val x = (source + at).load(F32, lanes);
          sum = k.fma(x,
                      (rowOf(k, op.getTaps(), row) + tap * rowBytes + offset + at).load(F32, lanes),
                      sum);
          if (tap > 0)
            (state.line(tap - 1) + at).store(x);
        }
        (rowOf(k, op, row) + offset + at).store(sum);
      });
      state.storeAfter(row);
    });
  });
}

Val countScanTasks(Kernel &k, llm::ConvolveOp op) {
  const Var tasks(k.index(0));
  withColumnsPerTask(
      k, op, [&](int64_t columns) { tasks.set(k.index(widthOf(op.getInput()) / columns)); });
  return tasks.get();
}

void emitScanTask(Kernel &k, llm::ConvolveOp op, Val task) {
  withColumnsPerTask(k, op, [&](int64_t columns) { convolve(k, op, columns, task); });
}

Val countScanTasks(Kernel &k, llm::DeltaRuleOp op) {
  return k.index(widthOf(op.getValue()) / Strip::widthFor(op));
}

void emitScanTask(Kernel &k, llm::DeltaRuleOp op, Val task) {
  Strip strip(k, op, task);
  k.forEachRun(stage::RowSet::All, k.index(0), k.rowCount(),
               [&](Val first, Val end) { strip.run(first, end); });
}

int64_t columnsPerTask(llm::RunningMeanOp op) { return std::gcd(widthOf(op), int64_t{32}); }

Val countScanTasks(Kernel &k, llm::RunningMeanOp op) {
  return k.index(widthOf(op) / columnsPerTask(op));
}

void emitScanTask(Kernel &k, llm::RunningMeanOp op, Val task) {
  const int64_t lanes = columnsPerTask(op);
  const Val offset = task * (lanes * FloatBytes);
  const StatePart state(k, stateOf(op), offset, 1, lanes, 0);
  k.forEachRun(stage::RowSet::All, k.index(0), k.rowCount(), [&](Val first, Val end) {
    state.loadFor(first);
    k.loop(first, end, 1, [&](Val row) {
      const Val sum =
          state.line(0).load(F32, lanes) + (rowOf(k, op.getInput(), row) + offset).load(F32, lanes);
      state.line(0).store(sum);
      (rowOf(k, op, row) + offset).store(sum / (k.position(row) + 1).to(F32));
      state.storeAfter(row);
    });
  });
}

/// Calls `body` with the op within the stage, as what it is.
void withInner(stage::ScanOp op, auto body) {
  TypeSwitch<Operation *>(op.getInner())
      .Case<llm::ConvolveOp, llm::DeltaRuleOp, llm::RunningMeanOp, llm::UncachedAttentionOp>(body)
      .Default([](Operation *other) {
        fail("there is no CPU kernel for ", other->getName().getStringRef().str());
      });
}

} // namespace

Val countTasks(Kernel &k, stage::ScanOp op) {
  Val tasks;
  withInner(op, [&](auto inner) { tasks = countScanTasks(k, inner); });
  return tasks;
}

void emitTask(Kernel &k, stage::ScanOp op, Val task) {
  withInner(op, [&](auto inner) { emitScanTask(k, inner, task); });
}

} // namespace ingot::cpu
