// The arithmetic of the ops of a mixture of experts, and their backward passes (see Gradients.h).
#pragma once

#include "compiler/eager/Ops.h"

namespace ingot::eager {

/// The rows of a step that chose one expert.
class ExpertRows {
public:
  /// For each expert that the route uses.
  static std::vector<ExpertRows> of(const Rows &route);

  /// Their parts of `rows`, which are `width` wide. A row of just that width serves every choice.
  Rows gather(const Rows &rows, int64_t width) const;
  /// The reverse, which adds to what is there.
  void scatter(const Rows &parts, Rows &rows) const;

  int64_t expert = 0;

private:
  struct Member {
    int64_t row;
    int64_t choice;
  };
  std::vector<Member> members;
};

/// The settings of an `llm.route`.
struct Router {
  int64_t choices = 1;
  bool normalizes = false;
  bool isProportional = false;
  float epsilon = 0;
  int64_t groups = 1;
  int64_t keptGroups = 1;
  std::span<const float> bias;
};

Rows route(const Rows &scores, const Router &router);
Rows routeAll(int64_t rows, int64_t experts);
Rows expertLinear(const Rows &input, const Weight &weight, const Rows &route, int64_t experts,
                  Workers &workers);
/// `bias` may be anything that has `part` values for each expert.
Rows expertBias(const Rows &route, std::span<const float> bias, int64_t part);
Rows combine(const Rows &results, const Rows &route);

namespace gradient {

/// A route's gradient is that of its shares, and 0 for its numbers.
Rows route(const Rows &result, const Rows &scores, const Rows &route, const Router &router);
Rows expertLinear(const Rows &result, const Weight &weight, const Rows &route, int64_t experts,
                  int64_t inputWidth, Workers &workers);
/// Of the experts' results, and of the route.
std::pair<Rows, Rows> combine(const Rows &result, const Rows &results, const Rows &route);

} // namespace gradient
} // namespace ingot::eager
