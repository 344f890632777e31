#pragma once

#include "compiler/eager/Ops.h"

#include <optional>

namespace ingot::eager {

/// An op that goes along a sequence, as a `stage.scan` holds it: its meaning, its gradient, and how
/// far a correct kernel may be from it. Its vectors are given to its constructor.
class Scan {
public:
  /// Those that have a row for each token.
  using Operands = std::vector<Rows>;

  /// What a kernel should have stored, and how far it may be from that.
  struct ExpectedState {
    Rows values;
    Rows bound;
  };

  virtual ~Scan() = default;

  /// The rows go on from an earlier position of the sequence so far, and what came after that is
  /// forgotten. Each row at position 0 starts another sequence.
  Rows run(const Operands &operands, Integers positions, Workers &workers);

  /// Of the operands, given that of the result, for one sequence from position 0.
  virtual Operands gradient(const Rows &slope, const Operands &operands,
                            Workers &workers) const = 0;

  /// After `run`, in the layout of dialects/stage/Layout.h. The op then goes on from the `stored`
  /// state, so that errors do not add up. Both parts are empty for an op without a state.
  virtual ExpectedState exchangeState(const Rows & /*stored*/) { return {}; }

  /// If it is set, `run` leaves here a bound for the error of each value. The operands, and the
  /// state at the start, must be the kernel's own.
  std::optional<Rows> errors;

protected:
  /// For rows at consecutive positions. `bound` is null, or zeros in the shape of the result.
  virtual Rows advance(const Operands &operands, int64_t firstPosition, Rows *bound,
                       Workers &workers) = 0;
  /// The operand whose width the result has.
  virtual size_t operandLikeResult() const { return 0; }
};

/// Keeps all rows of an operand by their position.
void putAt(Rows &all, const Rows &rows, int64_t firstPosition);

inline Rows zerosLike(const Rows &rows) { return {rows.count, rows.width}; }

} // namespace ingot::eager
