// Tells reasoning, answer and calls apart in a stream of text and markers. Any stream is taken:
// what does not turn out to be a call is given back as text.
#pragma once

#include "runtime/reply/Parts.h"
#include "runtime/reply/Syntax.h"

namespace ingot::reply {

class Parser {
public:
  virtual ~Parser() = default;

  virtual void text(std::string_view more) = 0;
  /// `shown` is its text, for where it means nothing; empty for a control token that is hidden.
  virtual void mark(Mark mark, std::string_view shown) = 0;
  virtual void finish() = 0;
  virtual bool isReasoning() const = 0;
};

/// The arguments must outlive the results of all these.
std::unique_ptr<Parser> makeTaggedParser(const Syntax &syntax, Parts &parts);
std::unique_ptr<Parser> makeHarmonyParser(const Syntax &syntax, Parts &parts);

/// Reads the calls that follow one opening marker.
class CallReader {
public:
  virtual ~CallReader() = default;

  /// False if the calls have ended before this character.
  virtual bool read(char character) = 0;
  /// Whether a marker here would be part of a value.
  virtual bool isInValue() const = 0;
  /// For the markers within a call. False if this one does not fit here.
  virtual bool read(Mark) { return false; }
  /// Returns the text that has not turned out to be part of a call. It `isClosed` if a marker shows
  /// that the model meant to end here, so that closers may be made up for.
  virtual std::string finish(bool isClosed) = 0;
};

} // namespace ingot::reply
