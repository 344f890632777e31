#include "compiler/eager/Experts.h"

#include "compiler/eager/Gradients.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace ingot::eager {
namespace {

int64_t choicesOf(const Rows &route) { return route.width / 2; }
int64_t expertAt(const Rows &route, int64_t row, int64_t choice) {
  return static_cast<int64_t>(route[row][choice]);
}
double shareAt(const Rows &route, int64_t row, int64_t choice) {
  return route[row][choicesOf(route) + choice];
}

class OneExpert final : public Weight {
public:
  OneExpert(const Weight &all, int64_t experts, int64_t expert)
      : Weight(all.rows / experts, all.columns), all(all), first(expert * rows) {}

  void read(int64_t firstRow, int64_t count, std::span<float> values) const override {
    all.read(first + firstRow, count, values);
  }

private:
  const Weight &all;
  int64_t first;
};

/// The softmax of the scores of the first `count` experts in `order`, by expert. Others get 0.
std::vector<double> sharesOf(std::span<const float> scores, std::span<const int64_t> order,
                             size_t count) {
  std::vector<double> shares(scores.size());
  double sum = 0;
  for (const int64_t expert : order.first(count))
    sum += shares[expert] = std::exp(double{scores[expert]} - scores[order.front()]);
  for (double &share : shares)
    share /= sum;
  return shares;
}

std::vector<int64_t> bestFirst(std::span<const float> scores) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    const auto comparison = std::weak_order(scores[a], scores[b]);
    return std::is_eq(comparison) ? a < b : std::is_gt(comparison);
  });
  return order;
}

/// The experts that may be chosen, the best first.
std::vector<int64_t> candidatesOf(std::span<const float> scores, const Router &router) {
  std::vector<float> biased(scores.begin(), scores.end());
  std::ranges::transform(router.bias, biased, biased.begin(), std::plus());
  std::vector<int64_t> order = bestFirst(biased);
  if (router.keptGroups == router.groups)
    return order;
  const int64_t size = std::ssize(scores) / router.groups;
  std::vector<float> ofGroups;
  for (int64_t group = 0; group < router.groups; ++group) {
    const std::span own = std::span(biased).subspan(group * size, size);
    const std::vector<int64_t> best = bestFirst(own);
    ofGroups.push_back(own[best[0]] + own[best[1]]);
  }
  std::vector<int64_t> kept = bestFirst(ofGroups);
  kept.resize(router.keptGroups);
  std::erase_if(order,
                [&](int64_t expert) { return std::ranges::count(kept, expert / size) == 0; });
  return order;
}

/// What a proportional route divides its scores by.
double divisorOf(std::span<const float> scores, std::span<const int64_t> order,
                 const Router &router) {
  double sum = router.epsilon;
  for (const int64_t expert : order.first(router.choices))
    sum += scores[expert];
  return router.normalizes ? sum : 1;
}

} // namespace

std::vector<ExpertRows> ExpertRows::of(const Rows &route) {
  std::map<int64_t, ExpertRows> byExpert;
  for (int64_t row = 0; row < route.count; ++row)
    for (int64_t choice = 0; choice < choicesOf(route); ++choice)
      byExpert[expertAt(route, row, choice)].members.push_back({row, choice});
  std::vector<ExpertRows> used;
  for (auto &[expert, rows] : byExpert) {
    rows.expert = expert;
    used.push_back(std::move(rows));
  }
  return used;
}

Rows ExpertRows::gather(const Rows &rows, int64_t width) const {
  Rows parts(std::ssize(members), width);
  for (int64_t place = 0; const auto [row, choice] : members)
    std::ranges::copy(rows[row].subspan(choice * width % rows.width, width),
                      parts[place++].begin());
  return parts;
}

void ExpertRows::scatter(const Rows &parts, Rows &rows) const {
  for (int64_t place = 0; const auto [row, choice] : members) {
    const std::span target = rows[row].subspan(choice * parts.width % rows.width, parts.width);
    std::ranges::transform(target, parts[place++], target.begin(), std::plus());
  }
}

Rows route(const Rows &scores, const Router &router) {
  const int64_t choices = router.choices;
  Rows result(scores.count, 2 * choices);
  for (int64_t row = 0; row < scores.count; ++row) {
    const std::vector<int64_t> order = candidatesOf(scores[row], router);
    std::vector<double> shares;
    if (router.isProportional)
      for (const double divisor = divisorOf(scores[row], order, router); float score : scores[row])
        shares.push_back(score / divisor);
    else
      shares = sharesOf(scores[row], order, router.normalizes ? choices : scores.width);
    for (int64_t choice = 0; choice < choices; ++choice) {
      result[row][choice] = static_cast<float>(order[choice]);
      result[row][choices + choice] = static_cast<float>(shares[order[choice]]);
    }
  }
  return result;
}

Rows routeAll(int64_t rows, int64_t experts) {
  Rows result(rows, 2 * experts);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t expert = 0; expert < experts; ++expert) {
      result[row][expert] = static_cast<float>(expert);
      result[row][experts + expert] = 1;
    }
  return result;
}

Rows expertLinear(const Rows &input, const Weight &weight, const Rows &route, int64_t experts,
                  Workers &workers) {
  Rows result(input.count, weight.rows / experts * choicesOf(route));
  for (const ExpertRows &own : ExpertRows::of(route))
    own.scatter(
        linear(own.gather(input, weight.columns), OneExpert(weight, experts, own.expert), workers),
        result);
  return result;
}

Rows expertBias(const Rows &route, std::span<const float> bias, int64_t part) {
  Rows result(route.count, choicesOf(route) * part);
  for (int64_t row = 0; row < route.count; ++row)
    for (int64_t choice = 0; choice < choicesOf(route); ++choice)
      std::ranges::copy(bias.subspan(expertAt(route, row, choice) * part, part),
                        &result[row][choice * part]);
  return result;
}

Rows combine(const Rows &results, const Rows &route) {
  Rows sums(results.count, results.width / choicesOf(route));
  for (int64_t row = 0; row < sums.count; ++row)
    for (int64_t column = 0; column < sums.width; ++column) {
      double sum = 0;
      for (int64_t choice = 0; choice < choicesOf(route); ++choice)
        sum += shareAt(route, row, choice) * results[row][choice * sums.width + column];
      sums[row][column] = static_cast<float>(sum);
    }
  return sums;
}

Rows gradient::route(const Rows &result, const Rows &scores, const Rows &route,
                     const Router &router) {
  Rows slopes(scores.count, scores.width);
  for (int64_t row = 0; row < scores.count; ++row) {
    const std::vector<int64_t> order = candidatesOf(scores[row], router);
    double mean = 0;
    for (int64_t choice = 0; choice < router.choices; ++choice)
      mean += shareAt(result, row, choice) * shareAt(route, row, choice);
    if (router.isProportional) {
      const double divisor = divisorOf(scores[row], order, router);
      for (int64_t choice = 0; choice < router.choices; ++choice)
        slopes[row][expertAt(route, row, choice)] = static_cast<float>(
            (shareAt(result, row, choice) - (router.normalizes ? mean : 0)) / divisor);
      continue;
    }
    const std::vector<double> shares =
        sharesOf(scores[row], order, router.normalizes ? router.choices : scores.width);
    for (int64_t choice = 0; choice < router.choices; ++choice)
      slopes[row][expertAt(route, row, choice)] =
          static_cast<float>(shareAt(result, row, choice) * shareAt(route, row, choice));
    for (int64_t expert = 0; expert < scores.width; ++expert)
      slopes[row][expert] -= static_cast<float>(mean * shares[expert]);
  }
  return slopes;
}

Rows gradient::expertLinear(const Rows &result, const Weight &weight, const Rows &route,
                            int64_t experts, int64_t inputWidth, Workers &workers) {
  Rows input(result.count, inputWidth);
  for (const ExpertRows &own : ExpertRows::of(route))
    own.scatter(gradient::linear(own.gather(result, weight.rows / experts),
                                 OneExpert(weight, experts, own.expert), workers),
                input);
  return input;
}

std::pair<Rows, Rows> gradient::combine(const Rows &result, const Rows &results,
                                        const Rows &route) {
  Rows ofResults(results.count, results.width);
  Rows ofRoute(route.count, route.width);
  for (int64_t row = 0; row < results.count; ++row)
    for (int64_t column = 0; column < results.width; ++column) {
      const int64_t choice = column / result.width;
      const float slope = result[row][column % result.width];
      ofResults[row][column] = slope * static_cast<float>(shareAt(route, row, choice));
      ofRoute[row][choicesOf(route) + choice] += slope * results[row][column];
    }
  return {std::move(ofResults), std::move(ofRoute)};
}

} // namespace ingot::eager
