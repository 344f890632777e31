// Replies in which reasoning and calls are set off from the answer by markers.
#include "runtime/reply/Parser.h"

#include <utility>

namespace ingot::reply {
namespace {

/// Some text, or a marker.
struct Piece {
  std::optional<Mark> mark;
  std::string shown;

  void giveTo(Parser &parser) const { mark ? parser.mark(*mark, shown) : parser.text(shown); }
};

/// Models forget to close their reasoning before a call, but they also draft calls in it. So what
/// follows a marker of calls there is held back for as long as it is nothing but calls. It is
/// taken for them only if the reply ends so.
class CallsInReasoning {
public:
  explicit CallsInReasoning(const Syntax &syntax);

  /// False, and it is not held, if it shows that the rest is not just calls.
  bool hold(const Piece &piece) {
    piece.giveTo(*trial);
    const bool fits = hasOnlyCalls();
    if (fits)
      held.push_back(piece);
    return fits;
  }

  bool endsAsCalls() {
    trial->finish();
    return hasOnlyCalls() && found.calls() != 0;
  }

  std::vector<Piece> held;

private:
  bool hasOnlyCalls() {
    while (const std::optional<Part> part = found.take())
      if (part->kind != Part::Call && part->kind != Part::Arguments)
        return false;
    return true;
  }

  Parts found{{.mayCall = true}};
  std::unique_ptr<Parser> trial;
};

class TaggedParser : public Parser {
public:
  enum State { BeforeAnswer, Label, Reasoning, Answer, Calls, AfterCalls };

  TaggedParser(const Syntax &syntax, Parts &parts, State first)
      : syntax(syntax), parts(parts), state(first) {
    if (state == Reasoning)
      parts.reasoning("");
  }

  void text(std::string_view more) override {
    if (more.empty() || holds({{}, std::string(more)}))
      return;
    startsLine = more.ends_with('\n');
    while (!more.empty() && state != Reasoning && state != Answer)
      if (takes(more[0]))
        more.remove_prefix(1);
    if (state != Reasoning) {
      parts.text(more);
      return;
    }
    hasThought = hasThought || more.find_first_not_of(WhiteSpace) != std::string_view::npos;
    parts.reasoning(more);
  }

  void mark(Mark mark, std::string_view shown) override {
    if (isReasoning() ? !obeysInReasoning(mark, shown) : !obeys(mark, shown))
      text(shown);
  }

  void finish() override {
    if (drafted && drafted->endsAsCalls()) {
      const std::vector<Piece> pieces = std::exchange(drafted, nullptr)->held;
      state = Answer;
      for (const Piece &piece : pieces)
        piece.giveTo(*this);
    }
    releaseDrafted();
    endCalls(false);
  }

  bool isReasoning() const override { return state == Label || state == Reasoning; }

private:
  /// False if it only changed the state, and the character is to be offered again.
  bool takes(char character) {
    if (state == Label) {
      state = character == '\n' ? Reasoning : Label;
      return true;
    }
    if (state == Calls) {
      if (calls->read(character))
        return true;
      endCalls(false);
      state = Answer;
    } else if (isWhiteSpace(character)) {
      parts.text({&character, 1});
      return true;
    } else if (state == BeforeAnswer && syntax.format != nullptr &&
               syntax.format->unmarkedStarts().find(character) != std::string_view::npos) {
      beginCalls(std::nullopt);
    } else {
      state = Answer;
    }
    return false;
  }

  bool holds(const Piece &piece) {
    if (drafted && !drafted->hold(piece))
      releaseDrafted();
    return drafted != nullptr;
  }

  void releaseDrafted() {
    if (const std::unique_ptr<CallsInReasoning> draft = std::exchange(drafted, nullptr))
      for (const Piece &piece : draft->held)
        text(piece.shown);
  }

  bool obeysInReasoning(Mark mark, std::string_view shown) {
    if (mark == Mark::ReasoningClose) {
      releaseDrafted();
      state = BeforeAnswer;
      return true;
    }
    const Piece piece{mark, std::string(shown)};
    if (holds(piece))
      return true;
    if (mark == Mark::CallOpen) {
      drafted = std::make_unique<CallsInReasoning>(syntax);
      return holds(piece);
    }
    // Some models open the reasoning though the prompt has.
    return mark == Mark::ReasoningOpen && !hasThought;
  }

  bool obeys(Mark mark, std::string_view shown) {
    if (state == Calls && calls->isInValue() && mark != Mark::Quote)
      return false;
    switch (mark) {
    case Mark::ReasoningOpen:
      // An answer may speak of the tag, unless that is a control token.
      if (state != BeforeAnswer && !shown.empty())
        return false;
      endCalls(true);
      state = syntax.labelsReasoning ? Label : Reasoning;
      parts.reasoning("");
      return true;
    case Mark::CallOpen:
      endCalls(true);
      beginCalls(shown);
      return true;
    case Mark::CallStart:
      if (state != Calls && (state != Answer || startsLine))
        beginCalls(std::nullopt);
      return false;
    case Mark::CallClose:
      // Some models close their calls twice.
      endCalls(true, /*dropsSpace=*/true);
      return state == AfterCalls;
    default:
      return mark == Mark::Wrapper || (state == Calls && calls->read(mark));
    }
  }

  void beginCalls(std::optional<std::string_view> opener) {
    calls = syntax.format->read(syntax, parts, opener);
    state = Calls;
  }

  void endCalls(bool isClosed, bool dropsSpace = false) {
    if (state != Calls)
      return;
    const size_t brokenBefore = parts.brokenCalls();
    const std::string rest = std::exchange(calls, nullptr)->finish(isClosed);
    const bool isBlank = rest.find_first_not_of(WhiteSpace) == std::string::npos;
    state = isBlank && parts.brokenCalls() == brokenBefore ? AfterCalls : Answer;
    parts.text(isBlank && dropsSpace ? "" : rest);
  }

  const Syntax &syntax;
  Parts &parts;
  State state;
  std::unique_ptr<CallReader> calls;
  std::unique_ptr<CallsInReasoning> drafted;
  bool startsLine = true;
  bool hasThought = false;
};

CallsInReasoning::CallsInReasoning(const Syntax &syntax)
    : trial(std::make_unique<TaggedParser>(syntax, found, TaggedParser::Answer)) {}

} // namespace

std::unique_ptr<Parser> makeTaggedParser(const Syntax &syntax, Parts &parts) {
  const auto afterReasoning = syntax.hasBegun ? TaggedParser::Answer : TaggedParser::BeforeAnswer;
  return std::make_unique<TaggedParser>(
      syntax, parts, syntax.startsInReasoning ? TaggedParser::Reasoning : afterReasoning);
}

} // namespace ingot::reply
