// The arguments of a call as a JSON object, checked and passed on while they are written.
//
// JSON that has the declared types keeps its spelling. A string is passed on as it comes, and any
// other value once it is whole. Common slips are mended: a line break or an unknown escape in a
// string, a comma too many, Python's literals.
#pragma once

#include "runtime/reply/StreamedCall.h"

namespace ingot::reply {

/// Finds the end of a value, without checking what is in it.
class ValueScanner {
public:
  enum Verdict { Continues, IsLast, IsBeyond };

  Verdict scan(char character);
  bool isInString() const { return quote != 0; }

private:
  size_t depth = 0;
  char quote = 0;
  bool escapes = false;
};

class JsonArguments {
public:
  /// Announces the call. The opening brace has been read.
  JsonArguments(const Syntax &syntax, Parts &parts, std::string_view name)
      : call(syntax, parts, name) {}

  /// False if they cannot be mended. Then, and once they have ended, nothing more may be read.
  bool read(char character);
  bool hasEnded() const { return state == Ended; }
  bool isInString() const { return state == String || scanner.isInString(); }

  /// For the end of the text. If a marker has closed the call, a last brace may be missing.
  /// Otherwise what was held back is passed on. Returns whether they have ended.
  bool finish(bool isClosed);

private:
  enum State { BeforeKey, Key, BeforeColon, BeforeValue, String, Value, AfterValue, Ended };

  bool readKey(char character);
  void readString(char character);
  bool readValue(char character);

  StreamedCall call;
  State state = BeforeKey;
  ValueScanner scanner;
  std::string key;
  /// All between the last comma or value and the next value.
  std::string lead;
  /// The key, the value or the escape that is being read.
  std::string token;
};

} // namespace ingot::reply
