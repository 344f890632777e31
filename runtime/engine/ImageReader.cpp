#include "runtime/engine/ImageReader.h"

#include <algorithm>
#include <utility>

namespace ingot {
namespace {

/// For which other requests wait between two of their tokens.
constexpr double SliceSeconds = 0.05;
/// A cache is reused by the block, so the last rows of an image are often computed again. Their
/// features are kept, so that the tower need not be: those of about a dozen photos.
constexpr size_t KeptBytes = size_t{64} << 20;

} // namespace

bool ImageReader::supply(Request &request, size_t rows) {
  const Sequence &sequence = request.sequence;
  for (ImageRows::Part &part : request.images.parts) {
    if (part.features || part.end() <= sequence.cached)
      continue;
    const Key key{part.view->digest, sequence.scope,
                  request.has(INGOT_REQUEST_NO_REUSE) ? request.id : 0};
    part.features = find(key);
    if (part.features)
      continue;
    hasViewsLeft = true;
    if (part.begin >= sequence.cached + rows)
      break;
    needs.push_back({key, part.view});
    return false;
  }
  return true;
}

void ImageReader::work() {
  const std::vector<Need> wanted = std::exchange(needs, {});
  const auto isIdle = [&](const Need &need) {
    return std::ranges::count(wanted, need.key, &Need::key) == 0;
  };
  const bool resumes = std::exchange(isUnderWay, false) && !isIdle(queue.front());
  queue.remove_if(isIdle);
  for (const Need &need : wanted)
    if (std::ranges::count(queue, need.key, &Need::key) == 0)
      queue.push_back(need);
  if (!std::exchange(hasViewsLeft, false))
    tower.reset();
  if (queue.empty())
    return;

  if (!tower)
    tower.emplace(model);
  if (!resumes)
    tower->start(*queue.front().view);
  std::optional<Features> features = tower->advance(SliceSeconds);
  isUnderWay = !features;
  if (features) {
    keep(queue.front().key, std::move(*features));
    queue.pop_front();
    ++views;
  }
}

std::shared_ptr<const Features> ImageReader::find(const Key &key) {
  const auto found = std::ranges::find(known, key, &Known::key);
  if (found == known.end())
    return nullptr;
  known.splice(known.begin(), known, found);
  return found->features;
}

void ImageReader::keep(const Key &key, Features features) {
  size_t bytes = 0;
  for (const auto &[port, rows] : features)
    bytes += rows.size() * sizeof(float);
  known.push_front({key, std::make_shared<Features>(std::move(features)), bytes});
  // The newest stays, whatever its size, for its request to take.
  auto first = std::next(known.begin());
  while (first != known.end() && (bytes += first->bytes) <= KeptBytes)
    ++first;
  known.erase(first, known.end());
}

} // namespace ingot
