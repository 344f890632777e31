// The parts of a reply, as a parser finds them and until a program takes them.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::reply {

struct Part {
  enum Kind { Text, Reasoning, Call, Arguments, BrokenCall };

  Kind kind;
  /// Of a call, its function's name. Of a broken one, what the model wrote for it.
  std::string text;
  std::string callId;
};

constexpr std::string_view WhiteSpace = " \t\r\n";
inline bool isWhiteSpace(char character) {
  return WhiteSpace.find(character) != std::string_view::npos;
}

/// The length of the longest end of `text` that begins `other`.
size_t overlap(std::string_view text, std::string_view other);

/// Leaves out the white space between parts, and ends the text before the first stop string. What
/// may yet become either is held back.
class Parts {
public:
  struct Rules {
    std::vector<std::string> stops;
    bool mayReason = false;
    bool mayCall = false;
    bool endsAfterCall = false;
  };

  explicit Parts(Rules rules) : rules(std::move(rules)) {}

  void text(std::string_view more);
  /// Even if it is empty, the text after it loses its leading white space.
  void reasoning(std::string_view more);
  void beginCall(std::string_view name);
  void arguments(std::string_view more);
  void endCall();
  void wholeCall(std::string_view name, std::string_view json);
  /// In place of `endCall`: it was cut off, or its arguments cannot be JSON of the declared types.
  void breakCall(std::string_view written);
  void finish();
  /// Finishes, and takes no more.
  void stop();

  std::optional<Part> take();
  /// Nothing is added after that.
  bool hasStopped() const { return stopped; }
  /// The one that stopped it. Without one, its data is null.
  std::string_view stopString() const { return matchedStop; }
  /// Less the broken ones.
  size_t calls() const { return callCount - brokenCount; }
  size_t brokenCalls() const { return brokenCount; }
  /// Text that may be the start of a stop string.
  std::string_view heldText() const { return held; }

private:
  void switchTo(Part::Kind kind);
  /// What of `more`, and of the white space before it, is sure to lie within its part.
  std::string trimmed(std::string_view more, bool dropsLeading);
  void passStops(std::string_view more);
  void add(Part::Kind kind, std::string_view more);

  Rules rules;
  std::deque<Part> ready;
  Part::Kind current = Part::Text;
  std::string spaces;
  std::string held;
  std::string_view matchedStop;
  size_t callCount = 0;
  size_t brokenCount = 0;
  bool hasText = false;
  bool hasReasoning = false;
  bool hasSwitched = false;
  bool stopped = false;
};

} // namespace ingot::reply
