// The ways in which models write calls of tools.
#pragma once

#include "runtime/text/jinja/Value.h"

#include <span>
#include <string_view>
#include <vector>

namespace ingot::reply {

/// What a marker in a reply means.
enum class Mark {
  ReasoningOpen,
  ReasoningClose,
  /// Frames the answer, and is left out of it.
  Wrapper,
  CallOpen,
  CallClose,
  CallId,
  CallArguments,
  /// Stands on either side of a string.
  Quote,
  // The parts of a message in gpt-oss's format, Harmony.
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

/// A call, for a format to write. The arguments are an object, or else text that is written as
/// JSON.
struct WrittenCall {
  std::string_view id;
  std::string_view name;
  jinja::Value arguments;
};

struct CallFormat {
  /// As the model would have written them, for a template that shows no calls.
  MarkedText write(std::span<const WrittenCall> calls) const;

  enum Kind {
    /// Objects with a name and arguments, after a marker.
    Json,
    /// Likewise, or at the very start of the answer without one.
    BareJson,
    /// Likewise, or a name and then its arguments.
    NamedJson,
    Xml,
    /// name(key=value), with Python's literals.
    Python,
    /// call:name{key:value}, with a marker for quotes.
    Gemma,
    Harmony,
  };

  /// Such as "hermes". Exports store it, so it never changes.
  const char *name;
  Kind kind;
  /// What a template that shows calls makes of one of the tool "probe_tool", less white space.
  std::string_view signature;
  /// What tells of the format in a template that shows only the tools.
  std::string_view hint;
  /// Calls are written as `opening`, each `call` with `separator` between, and `closing`. In these,
  /// $N is the name, $A the arguments, $I an id, and $_ allows a space. There is only one call if
  /// `separator` is null.
  std::string_view opening, call;
  const char *separator;
  std::string_view closing;
  std::vector<MarkSpelling> markers;
};

std::span<const CallFormat> callFormats();
const CallFormat &harmonyFormat();

/// These three return null if there is no such format.
const CallFormat *findCallFormat(std::string_view name);
/// From a prompt, less its spaces and line breaks, that shows a call of the tool "probe_tool".
const CallFormat *formatShownIn(std::string_view prompt);
/// From such a prompt that shows only the tools, and may say how to call them.
const CallFormat *formatNamedIn(std::string_view prompt);

} // namespace ingot::reply
