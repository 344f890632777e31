// Replies in which reasoning and calls are set off from the answer by markers.
#include "runtime/reply/Parser.h"

#include <utility>

namespace ingot::reply {
namespace {

class TaggedParser : public Parser {
public:
  TaggedParser(const Syntax &syntax, Parts &parts)
      : syntax(syntax), parts(parts), state(syntax.startsInReasoning ? Reasoning : BeforeAnswer) {
    if (state == Reasoning)
      parts.reasoning("");
  }

  void text(std::string_view more) override {
    while (!more.empty() && state != Reasoning && state != Answer)
      if (takes(more[0]))
        more.remove_prefix(1);
    if (state == Reasoning)
      parts.reasoning(more);
    else
      parts.text(more);
  }

  void mark(Mark mark, std::string_view shown) override {
    if (!obeys(mark, shown))
      text(shown);
  }

  void finish() override { endCalls(); }
  bool isReasoning() const override { return state == Label || state == Reasoning; }

private:
  enum State { BeforeAnswer, Label, Reasoning, Answer, Calls };

  /// False if it only changed the state, and the character is to be offered again.
  bool takes(char character) {
    if (state == Label) {
      state = character == '\n' ? Reasoning : Label;
      return true;
    }
    if (state == Calls) {
      if (calls->read(character))
        return true;
      endCalls();
    } else if (isWhiteSpace(character)) {
      parts.text({&character, 1});
      return true;
    } else if (character == '{' && syntax.format != nullptr &&
               syntax.format->kind == CallFormat::BareJson) {
      beginCalls(makeJsonCallReader(syntax, parts, "", true));
    } else {
      state = Answer;
    }
    return false;
  }

  bool obeys(Mark mark, std::string_view shown) {
    if (isReasoning()) {
      if (mark == Mark::ReasoningClose)
        state = BeforeAnswer;
      return mark == Mark::ReasoningClose;
    }
    if (state == Calls && calls->isInValue() && mark != Mark::Quote)
      return false;
    switch (mark) {
    case Mark::ReasoningOpen:
      // An answer may speak of the tag, unless that is a control token.
      if (state != BeforeAnswer && !shown.empty())
        return false;
      endCalls();
      state = syntax.labelsReasoning ? Label : Reasoning;
      parts.reasoning("");
      return true;
    case Mark::CallOpen:
      endCalls();
      beginCalls(readerAfter(shown));
      return true;
    case Mark::CallClose:
      return state == Calls && endCalls(/*dropsSpace=*/true);
    default:
      return mark == Mark::Wrapper || (state == Calls && calls->read(mark));
    }
  }

  std::unique_ptr<CallReader> readerAfter(std::string_view opener) {
    const CallFormat::Kind kind = syntax.format->kind;
    if (kind == CallFormat::Python || kind == CallFormat::Gemma)
      return makeLiteralCallReader(parts, opener);
    return kind == CallFormat::Xml ? makeXmlCallReader(syntax, parts, opener)
                                   : makeJsonCallReader(syntax, parts, opener, false);
  }

  void beginCalls(std::unique_ptr<CallReader> reader) {
    calls = std::move(reader);
    state = Calls;
  }

  /// Returns whether all that was read belonged to calls.
  bool endCalls(bool dropsSpace = false) {
    if (state != Calls)
      return false;
    state = Answer;
    const std::string rest = std::exchange(calls, nullptr)->finish();
    const bool isBlank = rest.find_first_not_of(WhiteSpace) == std::string::npos;
    parts.text(isBlank && dropsSpace ? "" : rest);
    return isBlank;
  }

  const Syntax &syntax;
  Parts &parts;
  State state;
  std::unique_ptr<CallReader> calls;
};

} // namespace

std::unique_ptr<Parser> makeTaggedParser(const Syntax &syntax, Parts &parts) {
  return std::make_unique<TaggedParser>(syntax, parts);
}

} // namespace ingot::reply
