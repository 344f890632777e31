// stage.matmul with a route. A task is one panel of one expert that the step uses, for all the rows
// that chose it. So each expert is read once, and only if it is used.
//
// The number of tasks must follow from the step's size alone, and so counts the most experts that
// it could use. Each run of tasks then takes the same share of the work that there is, in which
// an expert weighs more the more rows chose it.
#include "compiler/codegen/cpu/Matmul.h"
#include "compiler/codegen/kernels/Epilogue.h"
#include "compiler/codegen/kernels/Routing.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::PanelLayout;

/// Numbers in scratch memory.
class List {
public:
  List(Kernel &k, int64_t capacity) : start(k.scratch(capacity * EntryBytes)), length(k.index(0)) {}

  Val size() const { return length.get(); }
  Val operator[](Val index) const { return (start + index * EntryBytes).load(I32).to(I64); }
  void set(Val index, Val number) const { (start + index * EntryBytes).store(number.to(I32)); }
  void clear() const { length.set(size() * 0); }
  /// It has no branch, which would often be mispredicted, and so needs room for one more.
  void appendIf(Val condition, Val number) const {
    set(size(), number);
    length.set(size() + condition.zeroExtend(I64));
  }

private:
  static constexpr int64_t EntryBytes = 4;

  Val start;
  Var length;
};

class ExpertTasks {
public:
  ExpertTasks(Kernel &k, stage::MatmulOp op)
      : k(k), op(op), choices(op.getChoices()), experts(op.getExpertsAttr().getInt()),
        part(op.getPartInput()), rowsOfExpert(k, experts + 1), used(k, experts + 1),
        members(k, stage::maxRowsOf(op) * choices + 1),
        gathered(k.scratch(BlockRows * stage::rowStride(part))) {}

  void run(Val begin, Val end) {
    const Val total = findUsed() * panelsOf(op);
    const Val first = begin * total / countExpertTasks(k, op);
    const Val last = end * total / countExpertTasks(k, op);
    const Var passed(k.index(0));
    k.loop(0, used.size(), 1, [&](Val number) {
      // A panel belongs to the run in whose share it starts.
      const Val cost = costOfPanel(used[number]);
      const Val start = passed.get();
      passed.set(start + cost * panelsOf(op));
      k.when((start < last) & (passed.get() > first), [&] {
        const Val firstPanel = (first - start).max(0).ceilDiv(cost);
        const Val endPanel = (last - start).ceilDiv(cost).min(panelsOf(op));
        k.when(firstPanel < endPanel, [&] { multiply(used[number], firstPanel, endPanel); });
      });
    });
  }

private:
  /// Choices are numbered by row, and then within it.
  void forEachChoice(function_ref<void(Val number, Val expert)> body) {
    k.loop(0, k.rowCount(part.getSet()), 1, [&](Val row) {
      k.loop(0, choices, 1, [&](Val choice) {
        body(row * choices + choice, chosenExpert(k.row(op.getRoute(), row), choice));
      });
    });
  }

  Val costOfPanel(Val expert) const { return rowsOfExpert[expert + 1] + PassRows; }

  /// Returns the cost of one panel of each.
  Val findUsed() {
    k.loop(0, experts + 1, 1, [&](Val entry) { rowsOfExpert.set(entry, k.index(0)); });
    forEachChoice(
        [&](Val, Val expert) { rowsOfExpert.set(expert + 1, rowsOfExpert[expert + 1] + 1); });
    const Var cost(k.index(0));
    k.loop(0, experts, 1, [&](Val expert) {
      const Val isUsed = rowsOfExpert[expert + 1] > 0;
      used.appendIf(isUsed, expert);
      cost.set(cost.get() + isUsed.select(costOfPanel(expert), 0));
    });
    return cost.get();
  }

  void multiply(Val expert, Val firstPanel, Val endPanel) {
    members.clear();
    forEachChoice([&](Val number, Val chosen) { members.appendIf(chosen.equals(expert), number); });
    const Val rows = members.size();
    const Val blocks = rows.ceilDiv(BlockRows);
    k.loop(0, blocks, 1, [&](Val block) {
      const Val first = firstRowOf(k, op, block, blocks, rows);
      const InputRows input{part, gathered, firstRowOf(k, op, block + 1, blocks, rows) - first};
      k.loop(0, input.count, 1, [&](Val number) { gather(members[first + number], number); });
      k.loop(firstPanel, endPanel, 1, [&](Val amongAll) {
        locatePanel(k, op, amongAll, [&](size_t output, Val panel) {
          emitPanel(k, op, output, expert * panelsOf(op, output) + panel, input, [&](Val number) {
            const Val member = members[first + number];
            return Destination{member / choices, member % choices * op.getPartWidth(output) +
                                                     panel * PanelLayout::Rows};
          });
        });
      });
    });
  }

  /// A tile needs its rows at even distances, and every panel reads them again.
  void gather(Val member, Val place) {
    const Val source = k.row(op.getInput(), member / choices) + inputOffset(op, member % choices);
    const int64_t bytes = stage::rowBytes(part);
    const int64_t step = bytes / llvm::divideCeilSigned(part.getWidth(), PanelLayout::Rows);
    k.loop(0, bytes, step, [&](Val offset) {
      (gathered + place * stage::rowStride(part) + offset)
          .store((source + offset).load(I64, step / 8));
    });
  }

  Kernel &k;
  stage::MatmulOp op;
  int64_t choices;
  int64_t experts;
  stage::RowsType part;
  /// The first entry is for the choices that this shard lacks.
  List rowsOfExpert;
  List used;
  /// The choices that name the current expert.
  List members;
  Val gathered;
};

} // namespace

Val countExpertTasks(Kernel &k, stage::MatmulOp op) {
  const Val rows = k.rowCount(stage::rowsOf(op.getInput()).getSet());
  return (rows * op.getChoices()).min(op.getExpertsAttr().getInt()) * panelsOf(op);
}

void emitExpertTasks(Kernel &k, stage::MatmulOp op, Val begin, Val end) {
  k.when(begin < end, [&] { ExpertTasks(k, op).run(begin, end); });
}

} // namespace ingot::cpu
