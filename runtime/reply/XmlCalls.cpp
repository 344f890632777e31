// The calls of Qwen3-Coder and Qwen3.5, whose arguments are turned into JSON:
//
//   <function=f>
//   <parameter=city>
//   Paris
//   </parameter>
//   </function>
//
// Nothing in a value is escaped, and models drop closing tags. So a tag ends a value only if what
// follows it goes on with the call:
//
//   </parameter>, and then the next parameter, the end of the function, or a marker
//   a line with a declared parameter that has yet to come, or with the end of the function
//
// where the end of the function is </function> and then a marker, the next function, or nothing.
#include "runtime/reply/Parser.h"
#include "runtime/reply/StreamedCall.h"

#include <utility>

namespace ingot::reply {
namespace {

constexpr std::string_view FunctionOpen = "<function=";
constexpr std::string_view FunctionClose = "</function>";
constexpr std::string_view ParameterOpen = "<parameter=";
constexpr std::string_view ParameterClose = "</parameter>";

/// What is held back to see whether it ends a value is looked at for each character.
constexpr size_t LongestEnding = 256;

/// How far some text is what ends a value.
struct Ending {
  enum Fit { No, SoFar, IfMarkerFollows, Yes };

  Fit fit = No;
  /// Its tags after </parameter>.
  std::string_view tags;
};

std::string_view withoutLeadingSpace(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(WhiteSpace), text.size()));
}

Ending::Fit fitOfEnd(std::string_view tags) {
  if (!tags.starts_with(FunctionClose))
    return FunctionClose.starts_with(tags) ? Ending::SoFar : Ending::No;
  const std::string_view rest = withoutLeadingSpace(tags.substr(FunctionClose.size()));
  if (rest.empty())
    return Ending::IfMarkerFollows;
  if (rest == FunctionOpen)
    return Ending::Yes;
  return FunctionOpen.starts_with(rest) ? Ending::SoFar : Ending::No;
}

/// Of `<lead` and a name, which may be in quotes, and `>`. Empty for another tag.
std::string_view nameIn(std::string_view tag, std::string_view lead) {
  if (!tag.starts_with(lead))
    return "";
  const std::string_view name = tag.substr(lead.size(), tag.size() - lead.size() - 1);
  const bool isQuoted = name.size() > 2 && name.starts_with('"') && name.ends_with('"');
  return isQuoted ? name.substr(1, name.size() - 2) : name;
}

class XmlCallReader : public CallReader {
public:
  XmlCallReader(const Syntax &syntax, Parts &parts, std::optional<std::string_view> opener)
      : syntax(syntax), parts(parts), isNoMarker(!opener), unclaimed(opener.value_or("")) {}

  bool read(char character) override {
    unclaimed += character;
    const bool fits = step(character);
    if (!fits)
      unclaimed.pop_back();
    hasFailed = !fits;
    return fits;
  }

  bool isInValue() const override { return value && endingOf(held).fit != Ending::IfMarkerFollows; }

  std::string finish(bool isClosed) override {
    if (!hasFailed && value && !isInValue())
      hasFailed = !endValue();
    if (call && isClosed && !hasFailed && !value && tag.empty())
      endCall();
    else if (call)
      parts.breakCall(std::exchange(unclaimed, {}));
    return std::move(unclaimed);
  }

private:
  struct OpenValue {
    std::string key;
    /// It can only be a string, so it is passed on as it comes.
    bool streams;
    /// Whether it began on a line of its own. Nothing before its first character.
    std::optional<bool> isOnOwnLine;
    bool hasBegun = false;
    /// Unless it streams.
    std::string text;
  };

  bool step(char character) {
    if (value)
      return readValue(character);
    if (!tag.empty() || !isWhiteSpace(character))
      tag += character;
    if (!tag.empty() && (tag[0] != '<' || character == '\n'))
      return false;
    return character != '>' || obey(std::exchange(tag, {}));
  }

  bool obey(std::string_view whole) {
    const std::string_view name = nameIn(whole, FunctionOpen);
    const std::string key(nameIn(whole, ParameterOpen));
    if (!call && !name.empty() && std::ranges::all_of(name, isNameCharacter) &&
        (!isNoMarker || findTool(syntax.tools, name) != nullptr)) {
      awaited = call.emplace(syntax, parts, name).signature.keys();
    } else if (call && !key.empty()) {
      std::erase(awaited, key);
      value = {key, call->signature.takesOnlyString(key)};
      call->add(call->leadOf(key), value->streams ? "\"" : "");
    } else if (call && whole == FunctionClose) {
      endCall();
    } else {
      return false;
    }
    return true;
  }

  void endCall() {
    call->end();
    call.reset();
    // The next function's tag may have begun.
    unclaimed.erase(0, unclaimed.size() -
                           (unclaimed.ends_with(FunctionOpen) ? FunctionOpen.size() : 0));
  }

  bool readValue(char character) {
    value->isOnOwnLine = value->isOnOwnLine.value_or(character == '\n');
    held += character;
    size_t certain = 0;
    while (certain < held.size() &&
           endingOf(std::string_view(held).substr(certain)).fit == Ending::No)
      ++certain;
    release(certain);
    return endingOf(held).fit != Ending::Yes || endValue();
  }

  /// So much of what is held belongs to the value, less the line break that it may begin with.
  void release(size_t size) {
    if (size == 0)
      return;
    const size_t skipped = !std::exchange(value->hasBegun, true) && held[0] == '\n' ? 1 : 0;
    const std::string_view text = std::string_view(held).substr(skipped, size - skipped);
    if (value->streams)
      call->appendToString(text);
    else
      value->text += text;
    held.erase(0, size);
  }

  /// All that is held ends it. False if it is not of its type.
  bool endValue() {
    const std::string tags(endingOf(held).tags);
    if (value->streams)
      call->append("\"");
    else if (const auto json = call->signature.bareArgument(value->key, value->text))
      call->add(call->leadOf(value->key), *json);
    else
      return false;
    held.clear();
    value.reset();
    return std::ranges::all_of(tags, [&](char character) { return step(character); });
  }

  Ending endingOf(std::string_view text) const {
    if (text.size() > LongestEnding)
      return {};
    const bool startsLine = text.starts_with('\n');
    const std::string_view line = text.substr(startsLine ? 1 : 0);
    if (ParameterClose.starts_with(line) && line != ParameterClose)
      return {Ending::SoFar};
    const bool isClosed = line.starts_with(ParameterClose);
    if (!isClosed && !startsLine)
      return {};
    const std::string_view tags =
        isClosed ? withoutLeadingSpace(line.substr(ParameterClose.size())) : line;
    Ending::Fit fit = tags.empty() ? Ending::IfMarkerFollows
                                   : std::max(fitOfEnd(tags), fitOfParameter(tags, isClosed));
    // Where a call has its tags on lines of their own, those that lie within one line are text.
    if (value->isOnOwnLine == true && text.find('\n') == std::string_view::npos) {
      if (fit == Ending::Yes)
        fit = Ending::No;
      else if (fit == Ending::IfMarkerFollows && !value->streams)
        fit = Ending::SoFar;
    }
    return {fit, tags};
  }

  Ending::Fit fitOfParameter(std::string_view tags, bool takesAnyKey) const {
    if (!tags.starts_with(ParameterOpen))
      return ParameterOpen.starts_with(tags) ? Ending::SoFar : Ending::No;
    if (tags.ends_with('\n'))
      return Ending::No;
    if (!tags.ends_with('>'))
      return Ending::SoFar;
    const std::string_view key = nameIn(tags, ParameterOpen);
    const bool fits = takesAnyKey ? !key.empty() : std::ranges::count(awaited, key) != 0;
    return fits ? Ending::Yes : Ending::No;
  }

  const Syntax &syntax;
  Parts &parts;
  const bool isNoMarker;
  /// All since the last call, or since the marker.
  std::string unclaimed;
  std::string tag;
  std::optional<StreamedCall> call;
  /// The call's declared parameters that have yet to come.
  std::vector<std::string> awaited;
  std::optional<OpenValue> value;
  /// The value's latest text, as far as it may be what ends it.
  std::string held;
  bool hasFailed = false;
};

class XmlFormat : public CallFormat {
public:
  XmlFormat()
      : CallFormat({.name = "qwen-xml",
                    .signature = "<tool_call><function=probe_tool>",
                    .hint = "<tool_call><function=",
                    .call = "<tool_call>\n<function=$N>\n$A</function>\n</tool_call>",
                    .separator = "\n",
                    .notation = {.isJson = false,
                                 .beforeKey = "<parameter=",
                                 .afterKey = ">\n",
                                 .afterValue = "\n</parameter>\n",
                                 .notInKeys = ">\n",
                                 .hasBareStrings = true,
                                 .notInStrings = {"\n</parameter>", "<parameter=", "<function="}},
                    .markers = {{Mark::CallOpen, "<tool_call>"},
                                {Mark::CallClose, "</tool_call>"},
                                {Mark::CallStart, FunctionOpen}}}) {}

  std::unique_ptr<CallReader> read(const Syntax &syntax, Parts &parts,
                                   std::optional<std::string_view> opener) const override {
    return std::make_unique<XmlCallReader>(syntax, parts, opener);
  }
};

} // namespace

const CallFormat &xmlFormat() {
  static const XmlFormat Format;
  return Format;
}

} // namespace ingot::reply
