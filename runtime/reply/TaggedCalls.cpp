// Calls whose values stand between tags just as they are, and are turned into JSON:
//
//   f<arg_key>city</arg_key><arg_value>Paris</arg_value>                    GLM and Laguna
//   <invoke name="f"><parameter name="city">Paris</parameter></invoke>     MiniMax and Muse
//
// White space counts only within a key or a value. Nothing in a value is escaped, so its closing
// tag ends it only if the call goes on after that.
#include "runtime/reply/Parser.h"
#include "runtime/reply/StreamedCall.h"

#include <utility>

namespace ingot::reply {
namespace {

/// Without white space, and empty where a format has none.
struct Tags {
  std::string_view listOpen, listClose;
  std::string_view functionOpen, nameEnd, functionClose;
  std::string_view keyOpen, keyEnd, valueClose;
};

constexpr Tags GlmTags{
    .keyOpen = "<arg_key>", .keyEnd = "</arg_key><arg_value>", .valueClose = "</arg_value>"};
constexpr Tags MiniMaxTags{.functionOpen = "<invokename=\"",
                           .nameEnd = "\">",
                           .functionClose = "</invoke>",
                           .keyOpen = "<parametername=\"",
                           .keyEnd = "\">",
                           .valueClose = "</parameter>"};
constexpr Tags MuseTags{.listOpen = "<atem:function_calls>",
                        .listClose = "</atem:function_calls>",
                        .functionOpen = "<atem:invokename=\"",
                        .nameEnd = "\">",
                        .functionClose = "</atem:invoke>",
                        .keyOpen = "<atem:parametername=\"",
                        .keyEnd = "\">",
                        .valueClose = "</atem:parameter>"};

/// What is held back to see whether it ends a value is looked at for each character.
constexpr size_t LongestEnding = 256;

class TaggedCallReader : public CallReader {
public:
  TaggedCallReader(const Syntax &syntax, Parts &parts, const Tags &tags, std::string_view opener)
      : syntax(syntax), parts(parts), tags(tags), unclaimed(opener),
        state(tags.functionOpen.empty() ? Name : BetweenCalls) {}

  bool read(char character) override {
    unclaimed += character;
    hasFailed = !step(character);
    if (hasFailed)
      unclaimed.pop_back();
    return !hasFailed;
  }

  bool isInValue() const override { return state == Value && afterValue(held) != ""; }

  std::string finish(bool isClosed) override {
    if (!hasFailed && state == Value && !isInValue())
      hasFailed = !endValue();
    if (!hasFailed && isClosed && state == Name && tags.nameEnd.empty())
      beginCall();
    if (call && isClosed && !hasFailed && state == BetweenArguments && tag.empty())
      endCall();
    else if (call)
      parts.breakCall(std::exchange(unclaimed, {}));
    return std::move(unclaimed);
  }

private:
  enum State { BetweenCalls, Name, AfterName, BetweenArguments, Key, AfterKey, Value };

  bool step(char character) {
    if (state == Value)
      return readValue(character);
    if (state == Name) {
      const bool hasEnded = !word.empty() && isWhiteSpace(unclaimed.end()[-2]);
      if (isNameCharacter(character) && !hasEnded)
        word += character;
      if (isNameCharacter(character) || isWhiteSpace(character))
        return isWhiteSpace(character) || !hasEnded;
      // Only a tag shows that the word was a name.
      if (character != (tags.nameEnd.empty() ? tags.keyOpen : tags.nameEnd).front() || !beginCall())
        return false;
    }
    if (state == Key && character != tags.keyEnd.front()) {
      word += character;
      return character != '\n';
    }
    if (state == Key)
      state = AfterKey;
    return isWhiteSpace(character) || readTag(character);
  }

  /// False unless this leads on to a tag that may come here.
  bool readTag(char character) {
    tag += character;
    bool isStart = false;
    const auto is = [&](State place, std::string_view whole) {
      isStart = isStart || (state == place && whole.starts_with(tag));
      return state == place && tag == whole;
    };
    if (is(BetweenCalls, tags.functionOpen))
      state = Name;
    else if (is(BetweenCalls, tags.listClose))
      unclaimed.clear();
    else if (is(AfterName, tags.nameEnd))
      state = BetweenArguments;
    else if (is(BetweenArguments, tags.keyOpen))
      state = Key;
    else if (is(BetweenArguments, tags.functionClose))
      endCall();
    else if (is(AfterKey, tags.keyEnd))
      beginValue();
    else if (!is(BetweenCalls, tags.listOpen))
      return isStart;
    tag.clear();
    return true;
  }

  bool beginCall() {
    if (word.empty())
      return false;
    call.emplace(syntax, parts, std::exchange(word, {}));
    state = tags.nameEnd.empty() ? BetweenArguments : AfterName;
    return true;
  }

  void endCall() {
    call->end();
    call.reset();
    unclaimed.clear();
    state = BetweenCalls;
  }

  void beginValue() {
    state = Value;
    streams = call->signature.takesOnlyString(word);
    call->add(call->leadOf(word), streams ? "\"" : "");
  }

  /// What follows the closing tag that this text starts with, less white space.
  std::optional<std::string> afterValue(std::string_view text) const {
    if (!text.starts_with(tags.valueClose))
      return std::nullopt;
    std::string rest(text.substr(tags.valueClose.size()));
    std::erase_if(rest, isWhiteSpace);
    return rest;
  }

  bool mayEndValue(std::string_view text) const {
    const std::optional<std::string> rest = afterValue(text);
    if (!rest)
      return tags.valueClose.starts_with(text);
    return text.size() <= LongestEnding &&
           (tags.keyOpen.starts_with(*rest) || tags.functionClose.starts_with(*rest));
  }

  bool readValue(char character) {
    held += character;
    size_t certain = 0;
    while (!mayEndValue(std::string_view(held).substr(certain)))
      ++certain;
    if (streams)
      call->appendToString(std::string_view(held).substr(0, certain));
    else
      text += held.substr(0, certain);
    held.erase(0, certain);
    const std::string rest = afterValue(held).value_or("");
    return rest.empty() || (rest != tags.keyOpen && rest != tags.functionClose) || endValue();
  }

  /// All that is held ends it. False if it is not of its type.
  bool endValue() {
    const std::string key = std::exchange(word, {});
    if (streams)
      call->append("\"");
    else if (const auto json = call->signature.bareArgument(key, std::exchange(text, {})))
      call->add(call->leadOf(key), *json);
    else
      return false;
    state = BetweenArguments;
    return std::ranges::all_of(afterValue(std::exchange(held, {})).value_or(""),
                               [&](char character) { return readTag(character); });
  }

  const Syntax &syntax;
  Parts &parts;
  const Tags &tags;
  /// All since the last call, or since the marker.
  std::string unclaimed;
  State state;
  std::string tag;
  /// The name or the key that is being read, and then the key of the value.
  std::string word;
  std::optional<StreamedCall> call;
  /// The value can only be a string, so it is passed on as it comes, and not kept in `text`.
  bool streams = false;
  std::string text;
  /// The value's latest text, as far as it may be what ends it.
  std::string held;
  bool hasFailed = false;
};

class TaggedFormat : public CallFormat {
public:
  TaggedFormat(const Tags &tags, CallOutline outline) : CallFormat(std::move(outline)), tags(tags) {
    notation.isJson = false;
    notation.hasBareStrings = true;
    notation.notInKeys = {tags.keyEnd.front(), '\n'};
    notation.notInStrings = {std::string(tags.valueClose)};
  }

  /// With headers, what opens a call is its name, which its tags repeat.
  std::unique_ptr<CallReader> read(const Syntax &syntax, Parts &parts,
                                   std::optional<std::string_view> opener) const override {
    return std::make_unique<TaggedCallReader>(syntax, parts, tags,
                                              headers ? "" : opener.value_or(""));
  }

private:
  const Tags &tags;
};

} // namespace

std::vector<const CallFormat *> taggedFormats() {
  const std::vector<MarkSpelling> glmMarkers = {{Mark::CallOpen, "<tool_call>"},
                                                {Mark::CallClose, "</tool_call>"}};
  static const TaggedFormat Glm45(GlmTags, {.name = "glm4.5",
                                            .signature = "<tool_call>probe_tool\n<arg_key>",
                                            .call = "<tool_call>$N\n$A</tool_call>",
                                            .separator = "\n",
                                            .notation = {.beforeKey = "<arg_key>",
                                                         .afterKey = "</arg_key>\n<arg_value>",
                                                         .afterValue = "</arg_value>\n"},
                                            .markers = glmMarkers});
  static const TaggedFormat Glm47(GlmTags, {.name = "glm4.7",
                                            .signature = "<tool_call>probe_tool<arg_key>",
                                            .call = "<tool_call>$N$A</tool_call>",
                                            .separator = "",
                                            .notation = {.beforeKey = "<arg_key>",
                                                         .afterKey = "</arg_key><arg_value>",
                                                         .afterValue = "</arg_value>"},
                                            .markers = glmMarkers});
  static const TaggedFormat MiniMax(MiniMaxTags,
                                    {.name = "minimax-m2",
                                     .signature = "<minimax:tool_call><invokename=\"probe_tool\">",
                                     .opening = "<minimax:tool_call>\n",
                                     .call = "<invoke name=\"$N\">\n$A</invoke>\n",
                                     .separator = "",
                                     .closing = "</minimax:tool_call>",
                                     .notation = {.beforeKey = "<parameter name=\"",
                                                  .afterKey = "\">",
                                                  .afterValue = "</parameter>\n"},
                                     .markers = {{Mark::CallOpen, "<minimax:tool_call>"},
                                                 {Mark::CallClose, "</minimax:tool_call>"}}});
  static const TaggedFormat Muse(
      MuseTags, {.name = "muse",
                 .signature = "<atem:function_calls><atem:invokename=\"probe_tool\">",
                 .call = " to=$N<|message|><atem:function_calls>\n<atem:invoke name=\"$N\">\n"
                         "$A</atem:invoke>\n</atem:function_calls>",
                 .separator = "<|eom|><|start|>assistant",
                 .notation = {.beforeKey = "<atem:parameter name=\"",
                              .afterKey = "\">",
                              .afterValue = "</atem:parameter>\n"},
                 .markers = {{Mark::Start, "<|start|>"},
                             {Mark::Message, "<|message|>"},
                             {Mark::End, "<|eom|>"}},
                 .headers = {{.sign = "to=self",
                              .reasoning = " to=self<|message|>",
                              .answer = " to=user<|message|>"}}});
  return {&Glm45, &Glm47, &MiniMax, &Muse};
}

} // namespace ingot::reply
