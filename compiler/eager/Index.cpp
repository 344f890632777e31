#include "compiler/eager/Index.h"

#include "compiler/eager/ErrorModel.h"

#include <algorithm>
#include <numeric>

namespace ingot::eager {

double Index::scoreOf(std::span<const float> query, int64_t number) const {
  const std::span key = keyOf(number);
  double sum = 0;
  for (size_t first = 0; first < query.size(); first += key.size())
    sum += std::max(0.0, std::inner_product(key.begin(), key.end(), &query[first], 0.0));
  return sum;
}

Rows Index::operator()(const Rows &query, const Rows &key, int64_t firstPosition,
                       Workers &workers) {
  keys.width = key.width;
  keys.count = firstPosition + key.count;
  keys.values.resize(firstPosition * key.width);
  std::ranges::copy(key.values, std::back_inserter(keys.values));

  Rows result(query.count, most + 1);
  workers.forEach(query.count, [&](int64_t row) {
    const int64_t whole = (firstPosition + row + 1) / group;
    std::vector<int32_t> numbers(whole);
    std::iota(numbers.begin(), numbers.end(), 0);
    if (whole > most) {
      std::vector<double> scores(whole);
      for (int64_t number = 0; number < whole; ++number)
        scores[number] = scoreOf(query[row], number);
      std::ranges::sort(numbers, {}, [&](int32_t each) { return std::pair(-scores[each], each); });
      numbers.resize(most);
      std::ranges::sort(numbers);
    }
    numbers.push_back(static_cast<int32_t>(whole));
    numbers.resize(most + 1, 1 << 24);
    std::ranges::copy(numbers, result[row].begin());
  });
  return result;
}

bool Index::allows(std::span<const float> query, int64_t position,
                   std::span<const float> chosen) const {
  const int64_t whole = (position + 1) / group;
  if (whole <= most || chosen.back() != static_cast<float>(whole))
    return false;
  // The norms of the heads add up to no more than this.
  const int64_t heads = std::ssize(query) / keys.width;
  const double error = (dotError(keys.width) + heads * Unit) * std::sqrt(heads) * normOf(query);
  double worstChosen = INFINITY;
  double bestOther = 0;
  int64_t found = 0;
  for (int64_t number = 0; number < whole; ++number) {
    const double score = scoreOf(query, number);
    const double slack = error * normOf(keyOf(number));
    if (found < most && chosen[found] == static_cast<float>(number)) {
      worstChosen = std::min(worstChosen, score + slack);
      ++found;
    } else {
      bestOther = std::max(bestOther, score - slack);
    }
  }
  return found == most && worstChosen >= bestOther;
}

} // namespace ingot::eager
