// stage.scan. A block of threads takes some columns, which depend on no others, for all rows of one
// sequence. Every row does the same arithmetic on the same floats, wherever the steps begin and
// end.
#include "compiler/codegen/cuda/Stages.h"
#include "compiler/codegen/kernels/Math.h"
#include "runtime/include/ingot_abi.h"

#include <numeric>

using namespace mlir;

namespace ingot::cuda {
namespace {

using llm::widthOf;

class Scan {
public:
  Scan(Kernel &k, stage::ScanOp scan) : k(k), scan(scan) {}

  void emit(llm::UncachedAttentionOp op) { emitKernels(k, op); }

  /// The warps take the rows in turn, once the state's rows are safe in shared memory.
  void emit(llm::ConvolveOp op) {
    constexpr int64_t Warps = 8;
    const int64_t width = widthOf(op.getInput());
    const int64_t past = widthOf(op.getTaps()) / width - 1;
    forEachRun(width, WarpSize, Warps * WarpSize, [&](Range run) {
      const Val column = k.blockY() * WarpSize + k.lane();
      const Val offset = column.min(width - 1) * FloatBytes;
      const Val held =
          k.shared(std::max<int64_t>(past, 1) * WarpSize * FloatBytes) + k.lane() * FloatBytes;
      k.loop(k.warp(), past, Warps, [&](Val line) {
        (held + line * (WarpSize * FloatBytes)).store(loadState(run, 1, [&](int64_t) {
          return offset + line * (width * FloatBytes);
        }));
      });
      k.barrier();
      k.loop(run.begin + k.warp(), (column < width).select(run.end, 0), Warps, [&](Val row) {
        Val sum = k.constant(F32, 0);
        SmallVector<Val> window;
        for (int64_t tap = 0; tap <= past; ++tap) {
          const Val source = row + (tap - past);
          Val x = (rowOf(op.getInput(), source.max(run.begin)) + offset).load(F32);
          if (tap < past) {
            const Val line = (source - run.begin + past).min(past - 1);
            x = (source < run.begin).select((held + line * (WarpSize * FloatBytes)).load(F32), x);
          }
          window.push_back(x);
          sum = k.fma(x, (rowOf(op.getTaps(), row) + offset + tap * width * FloatBytes).load(F32),
                      sum);
        }
        (rowOf(op, row) + offset).store(sum);
        if (past != 0)
          storeState(row, k.pack(ArrayRef(window).drop_front()),
                     [&](int64_t line) { return offset + line * width * FloatBytes; });
      });
    });
  }

  /// A few adjacent threads hold one column of a head's state in their registers.
  void emit(llm::DeltaRuleOp op) {
    constexpr int64_t Threads = 128;
    const int64_t keyDim = op.getKeyDimAttr().getInt();
    const int64_t width = widthOf(op.getValue());
    const int64_t heads = widthOf(op.getDt());
    const int64_t keyHeads = widthOf(op.getKey()) / keyDim;
    const int64_t parts = std::gcd(keyDim, keyDim > 256 ? WarpSize : 8);
    const int64_t own = keyDim / parts;
    const int64_t strip = stage::stripWidth(width / heads);
    forEachRun(width, Threads / parts, Threads, [&](Range run) {
      const Val wanted = k.blockY() * (Threads / parts) + k.thread() / parts;
      const Val column = wanted.min(width - 1);
      const Val head = column / (width / heads);
      const Val firstKey = k.thread() % parts * own;
      const Val keyHead = op.getTiled() ? head % keyHeads : head / (heads / keyHeads);
      const auto placeOf = [&](int64_t n) {
        return ((column / strip * keyDim + firstKey + n) * strip + column % strip) * FloatBytes;
      };
      const Var state(loadState(run, own, placeOf));
      // A thread past the last column has read that one's state, which must not be written yet.
      k.barrier();
      k.loop(run.begin, run.end, 1, [&](Val row) {
        const auto ofHead = [&](Value floats) {
          return (rowOf(floats, row) + head * FloatBytes).load(F32);
        };
        const auto ofKeys = [&](Value floats) {
          const int64_t lanes = std::gcd(own, LoadBytes / FloatBytes);
          const Val first = rowOf(floats, row) + (keyHead * keyDim + firstKey) * FloatBytes;
          return k.pack(own, [&](int64_t n) {
            return (first + n / lanes * lanes * FloatBytes).load(F32, lanes)[n % lanes];
          });
        };
        const auto dot = [&](Val a, Val b) { return k.acrossWarp((a * b).sum(), add, 1, parts); };
        const Val key = ofKeys(op.getKey());
        const Val decay = decayOf(k, ofHead(op.getRates()), ofHead(op.getDt()));
        Val change = (rowOf(op.getValue(), row) + column * FloatBytes).load(F32);
        if (!op.getAdditive())
          change = change - dot(state.get(), key) * decay;
        state.set(k.fma(key, change * ofHead(op.getBeta()), state.get() * decay));
        const Val result = dot(state.get(), ofKeys(op.getQuery()));
        k.when(wanted < width, [&] {
          k.when(firstKey.equals(0), [&] { (rowOf(op, row) + column * FloatBytes).store(result); });
          storeState(row, state.get(), placeOf);
        });
      });
    });
  }

  void emit(llm::RunningMeanOp op) {
    forEachRun(widthOf(op), WarpSize, WarpSize, [&](Range run) {
      const Val offset = (k.blockY() * WarpSize + k.thread()) * FloatBytes;
      const auto placeOf = [&](int64_t) { return offset; };
      k.when(offset < widthOf(op) * FloatBytes, [&] {
        const Var sum(loadState(run, 1, placeOf));
        k.loop(run.begin, run.end, 1, [&](Val row) {
          sum.set(sum.get() + (rowOf(op.getInput(), row) + offset).load(F32));
          (rowOf(op, row) + offset).store(sum.get() / (k.position(row) + 1).to(F32));
          storeState(row, sum.get(), placeOf);
        });
      });
    });
  }

private:
  /// The offset in the state of each of a thread's floats.
  using Places = function_ref<Val(int64_t)>;

  void forEachRun(int64_t width, int64_t columnsPerBlock, int64_t threads,
                  function_ref<void(Range)> body) {
    const Launch launch{.rowsPerBlock = INT32_MAX,
                        .blocksY = llvm::divideCeilSigned(width, columnsPerBlock),
                        .threads = threads,
                        .flags = INGOT_LAUNCH_BY_RUNS};
    k.kernel("", launch, [&] { body(k.run(k.blockX())); });
  }

  /// Of an operand or of the result of the op. A vector has a stride of 0.
  Val rowOf(Value value, Val row) {
    return k.row(isa<BlockArgument>(value) ? scan.getInputFor(value) : scan.getOutput(), row);
  }

  /// Without a state, every sequence starts from zeros and leaves nothing.
  Val loadState(Range run, int64_t count, Places placeOf) {
    const Var state(k.constant(F32, 0, count));
    if (scan.getState()) {
      const Val slot = k.stateSource(run.begin);
      k.when(slot > -1, [&] {
        state.set(k.pack(count, [&](int64_t n) {
          return (k.row(scan.getState(), slot) + placeOf(n)).load(F32);
        }));
      });
    }
    return state.get();
  }

  void storeState(Val row, Val state, Places placeOf) {
    if (!scan.getState())
      return;
    const Val slot = k.stateTarget(row);
    k.when(slot > -1, [&] {
      for (int64_t n = 0; n < state.lanes(); ++n)
        (k.row(scan.getState(), slot) + placeOf(n)).store(state[n]);
    });
  }

  Kernel &k;
  stage::ScanOp scan;
};

} // namespace

void emitKernels(Kernel &k, stage::ScanOp op) {
  TypeSwitch<Operation *>(op.getInner())
      .Case<llm::ConvolveOp, llm::DeltaRuleOp, llm::RunningMeanOp, llm::UncachedAttentionOp>(
          [&](auto inner) { Scan(k, op).emit(inner); });
}

} // namespace ingot::cuda
