#include "runtime/reply/Parts.h"

#include "runtime/reply/Messages.h"

#include <random>
#include <utility>

namespace ingot::reply {

size_t overlap(std::string_view text, std::string_view other) {
  size_t length = std::min(text.size(), other.size());
  while (!text.ends_with(other.substr(0, length)))
    --length;
  return length;
}

void Parts::text(std::string_view more) {
  if (more.empty())
    return;
  if (current != Part::Text && more.find_first_not_of(WhiteSpace) == std::string_view::npos) {
    spaces += current == Part::Reasoning ? "" : more;
    return;
  }
  if (current == Part::Reasoning)
    spaces.clear();
  current = Part::Text;
  std::string certain = trimmed(more, hasSwitched && !hasText);
  hasText = hasText || !certain.empty();
  if (!rules.mayCall && (hasText || (!rules.mayReason && !hasSwitched)))
    certain += std::exchange(spaces, {});
  passStops(certain);
}

void Parts::reasoning(std::string_view more) {
  switchTo(Part::Reasoning);
  const std::string certain = trimmed(more, !hasReasoning);
  hasReasoning = hasReasoning || !certain.empty();
  add(Part::Reasoning, certain);
}

void Parts::beginCall(std::string_view name) {
  switchTo(Part::Call);
  spaces.clear();
  if (stopped)
    return;
  std::random_device random;
  ready.push_back({Part::Call, std::string(name), callIdFrom(uint64_t{random()} << 32 | random())});
  ++callCount;
}

void Parts::arguments(std::string_view more) { add(Part::Arguments, more); }

void Parts::endCall() { stopped = stopped || rules.endsAfterCall; }

void Parts::wholeCall(std::string_view name, std::string_view json) {
  beginCall(name);
  arguments(json);
  endCall();
}

void Parts::breakCall(std::string_view written) {
  if (stopped)
    return;
  ready.push_back({Part::BrokenCall, std::string(written)});
  ++brokenCount;
  // What follows goes on from that text, with its white space.
  current = Part::Text;
  hasText = true;
}

void Parts::finish() {
  if (current == Part::Text && (hasText || !hasSwitched))
    passStops(spaces);
  spaces.clear();
  add(Part::Text, std::exchange(held, {}));
}

void Parts::stop() {
  finish();
  stopped = true;
}

std::optional<Part> Parts::take() {
  if (ready.empty())
    return std::nullopt;
  Part part = std::move(ready.front());
  ready.pop_front();
  return part;
}

void Parts::switchTo(Part::Kind kind) {
  if (std::exchange(current, kind) == kind)
    return;
  hasSwitched = true;
  spaces.clear();
  add(Part::Text, std::exchange(held, {}));
}

std::string Parts::trimmed(std::string_view more, bool dropsLeading) {
  const size_t end = more.find_last_not_of(WhiteSpace) + 1;
  if (end == 0) {
    spaces += more;
    return "";
  }
  std::string certain = std::exchange(spaces, more.substr(end)).append(more.substr(0, end));
  return dropsLeading ? certain.substr(certain.find_first_not_of(WhiteSpace)) : certain;
}

void Parts::passStops(std::string_view more) {
  held += more;
  size_t firstStop = std::string::npos;
  size_t uncertain = 0;
  for (const std::string &stop : rules.stops) {
    if (const size_t at = held.find(stop); at < firstStop && !stopped) {
      firstStop = at;
      matchedStop = stop;
    }
    uncertain = std::max(uncertain, overlap(held, stop));
  }
  const size_t certain = firstStop != std::string::npos ? firstStop : held.size() - uncertain;
  add(Part::Text, std::string_view(held).substr(0, certain));
  stopped = stopped || firstStop != std::string::npos;
  held.erase(0, stopped ? std::string::npos : certain);
}

void Parts::add(Part::Kind kind, std::string_view more) {
  if (more.empty() || stopped)
    return;
  if (ready.empty() || ready.back().kind != kind)
    ready.push_back({kind});
  ready.back().text += more;
}

} // namespace ingot::reply
