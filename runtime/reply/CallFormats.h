// The ways in which models write calls of tools. Each is a class that reads calls, writes them and
// gives their grammar.
#pragma once

#include "runtime/grammar/Form.h"
#include "runtime/text/jinja/Value.h"

#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace ingot::reply {

class CallReader;
class Parts;
struct Syntax;

/// What a marker in a reply means.
enum class Mark {
  ReasoningOpen,
  ReasoningClose,
  /// Frames the answer, and is left out of it.
  Wrapper,
  CallOpen,
  /// The first text of a call. At the start of a line, it makes up for a missing CallOpen.
  CallStart,
  CallClose,
  CallId,
  CallArguments,
  /// Stands on either side of a string.
  Quote,
  // The parts of a message with a header.
  Start,
  Channel,
  Constrain,
  Message,
  End,
};

struct MarkSpelling {
  Mark mark;
  std::string_view text;
};

/// A call, for a format to write. The arguments are an object, or else are written as JSON.
struct WrittenCall {
  std::string_view id;
  std::string_view name;
  jinja::Value arguments;
};

/// For a reply that is made of messages, each with a header that says whom it is for.
struct Headers {
  /// What only such a template mentions.
  std::string_view sign;
  /// As they follow "<|start|>assistant".
  std::string_view reasoning, answer;
};

/// What a format's calls look like.
struct CallOutline {
  /// Such as "hermes". Exports store it, so it never changes.
  const char *name;
  /// What a template that shows calls makes of one of the tool "probe_tool", less white space
  /// unless this has a line break.
  std::string_view signature;
  /// What tells of the format in a template that shows only the tools.
  std::string_view hint;
  /// Calls are written as `opening`, each `call` with `separator` between, and `closing`. In these,
  /// $N is the name, $A the arguments, $I an id, and $_ allows a space. There is only one call if
  /// `separator` is null.
  std::string_view opening, call;
  const char *separator;
  std::string_view closing;
  Notation notation;
  std::vector<MarkSpelling> markers;
  std::optional<Headers> headers;
};

class CallFormat : public CallOutline {
public:
  explicit CallFormat(CallOutline outline) : CallOutline(std::move(outline)) {}
  virtual ~CallFormat() = default;

  /// For the calls after a marker, whose text is `opener`. Where there is no marker, only a
  /// declared tool is taken to be called. The arguments must outlive the reader.
  virtual std::unique_ptr<CallReader> read(const Syntax &syntax, Parts &parts,
                                           std::optional<std::string_view> opener) const = 0;
  /// The characters with which an answer's very start may be a call, though it has no marker.
  virtual std::string_view unmarkedStarts() const { return ""; }

  /// As the model would have written them, for a template that shows no calls.
  MarkedText write(std::span<const WrittenCall> calls) const;

  /// One call or more of the syntax's tools, or of `onlyTool` if that is not empty.
  Form grammar(const Syntax &syntax, std::string_view onlyTool) const;
};

// Each is defined beside its reader.
std::vector<const CallFormat *> jsonFormats();
std::vector<const CallFormat *> taggedFormats();
const CallFormat &xmlFormat();
const CallFormat &gemmaFormat();
const CallFormat &pythonFormat();
const CallFormat &harmonyFormat();

std::span<const CallFormat *const> callFormats();

/// These three return null if there is no such format.
const CallFormat *findCallFormat(std::string_view name);
/// From a prompt that shows a call of the tool "probe_tool".
const CallFormat *formatShownIn(std::string_view prompt);
/// From a prompt that shows only the tools, and may say how to call them.
const CallFormat *formatNamedIn(std::string_view prompt);

} // namespace ingot::reply
