#include "runtime/reply/CallFormats.h"

#include "runtime/reply/Messages.h"
#include "runtime/reply/Syntax.h"
#include "runtime/support/Text.h"
#include "runtime/text/jinja/Json.h"

namespace ingot::reply {
namespace {

using jinja::Value;

const CallFormat *formatWith(std::string_view CallOutline::*sign, std::string_view prompt) {
  std::string dense(prompt);
  std::erase_if(dense, [](char character) { return character == ' ' || character == '\n'; });
  for (const CallFormat *format : callFormats()) {
    const std::string_view wanted = format->*sign;
    const std::string_view text = wanted.find('\n') == std::string_view::npos ? dense : prompt;
    if (!wanted.empty() && text.find(wanted) != std::string_view::npos)
      return format;
  }
  return nullptr;
}

void writeArguments(MarkedText &out, const Value &arguments, const Notation &notation) {
  const jinja::Collection *dict = arguments.collection(jinja::Collection::Dict);
  if (notation.isJson || dict == nullptr) {
    out.append(dumpJson(arguments));
    return;
  }
  for (size_t i = 0; i < dict->keys.size(); ++i) {
    const Value &value = dict->items[i];
    const bool isRaw =
        value.isString() && (notation.hasBareStrings || !notation.quoteMarker.empty());
    out.append((i == 0 ? "" : notation.separator) + notation.beforeKey);
    const MarkedText &key = dict->keys[i].text();
    const bool isBare = notation.hasBareStrings ||
                        key.view().find_first_of(notation.notInKeys) == std::string::npos;
    out.append(isBare ? key : dumpJson(dict->keys[i]));
    out.append(notation.afterKey + (isRaw ? notation.quoteMarker : ""));
    out.append(isRaw ? value.text() : dumpJson(value));
    out.append((isRaw ? notation.quoteMarker : "") + notation.afterValue);
  }
}

Form formOfId() {
  std::vector<Form> characters;
  for (const char character : CallIdCharacters)
    characters.push_back(Form::text({character}));
  return Form::sequence(std::vector(CallIdSize, Form::choice(std::move(characters))));
}

Form formOfArguments(const Tool &tool, Notation notation, const Syntax &syntax) {
  for (const Marker &marker : syntax.markers) {
    if (marker.mark == Mark::Quote)
      notation.quoteToken = marker.token;
    // The reader would take these letters for the marker.
    if (!marker.token && (marker.mark == Mark::Quote || marker.mark == Mark::CallOpen ||
                          marker.mark == Mark::CallClose))
      notation.notInStrings.emplace_back(marker.spelling);
  }
  std::string schema(dumpJson(tool.parameters()).view());
  std::string name = "the parameters of the tool " + quote(tool.name);
  return Form::arguments(tool.isStrict() ? Form::json(std::move(schema), std::move(name))
                                         : Form::lenientJson(std::move(schema), std::move(name)),
                         std::move(notation));
}

/// For a pattern of a CallOutline.
Form formOfPattern(std::string_view pattern, const Syntax &syntax, const Tool *tool = nullptr) {
  std::vector<Form> pieces;
  for (size_t at = 0; (at = pattern.find('$')) != std::string_view::npos;
       pattern.remove_prefix(at + 2)) {
    pieces.push_back(syntax.spell(pattern.substr(0, at)));
    if (pattern[at + 1] == 'N')
      pieces.push_back(Form::text(tool->name));
    else if (pattern[at + 1] == 'A')
      pieces.push_back(formOfArguments(*tool, syntax.format->notation, syntax));
    else
      pieces.push_back(pattern[at + 1] == 'I' ? formOfId() : Form::space());
  }
  pieces.push_back(syntax.spell(pattern));
  return Form::sequence(std::move(pieces));
}

} // namespace

MarkedText CallFormat::write(std::span<const WrittenCall> calls) const {
  MarkedText out;
  const auto spell = [&](std::string_view pattern, const WrittenCall &written) {
    for (size_t at = 0; (at = pattern.find('$')) != std::string_view::npos;
         pattern.remove_prefix(at + 2)) {
      out.append(pattern.substr(0, at));
      if (pattern[at + 1] == 'N' || pattern[at + 1] == 'I')
        out.append(pattern[at + 1] == 'N' ? written.name : written.id, Origin::Outsider);
      else if (pattern[at + 1] == 'A')
        writeArguments(out, written.arguments, notation);
    }
    out.append(pattern);
  };
  spell(opening, {});
  for (const WrittenCall &written : calls) {
    if (&written != calls.data() && separator != nullptr)
      out.append(separator);
    spell(call, written);
  }
  spell(closing, {});
  return out;
}

Form CallFormat::grammar(const Syntax &syntax, std::string_view onlyTool) const {
  // The tools share what stands before the name, and what stands after the arguments.
  const size_t start = call.find("$N");
  const size_t end = call.find("$A") + 2;
  std::vector<Form> choices;
  for (const Tool &tool : syntax.tools)
    if (onlyTool.empty() || tool.name == onlyTool)
      choices.push_back(formOfPattern(call.substr(start, end - start), syntax, &tool));
  const Form one =
      Form::sequence({syntax.spell(call.substr(0, start)), Form::choice(std::move(choices)),
                      syntax.spell(call.substr(end))});
  std::vector<Form> all = {formOfPattern(opening, syntax), one};
  if (separator != nullptr && !syntax.allowsOneCall)
    all.push_back(Form::repeated(Form::sequence({syntax.spell(separator), one})));
  all.push_back(formOfPattern(closing, syntax));
  return Form::sequence(std::move(all));
}

std::span<const CallFormat *const> callFormats() {
  static const std::vector<const CallFormat *> All = [] {
    // The first whose signature or hint fits is taken, and Hermes's are the least particular.
    std::vector<const CallFormat *> all = {&harmonyFormat(), &gemmaFormat(), &xmlFormat(),
                                           &pythonFormat()};
    std::ranges::copy(taggedFormats(), std::back_inserter(all));
    std::ranges::copy(jsonFormats(), std::back_inserter(all));
    return all;
  }();
  return All;
}

const CallFormat *findCallFormat(std::string_view name) {
  for (const CallFormat *format : callFormats())
    if (format->name == name)
      return format;
  return nullptr;
}

const CallFormat *formatShownIn(std::string_view prompt) {
  return formatWith(&CallOutline::signature, prompt);
}

const CallFormat *formatNamedIn(std::string_view prompt) {
  return formatWith(&CallOutline::hint, prompt);
}

} // namespace ingot::reply
