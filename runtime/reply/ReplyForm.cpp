#include "runtime/reply/ReplyForm.h"

#include "runtime/reply/Parts.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Text.h"
#include "runtime/text/jinja/Json.h"

namespace ingot::reply {
namespace {

using jinja::Collection;
using jinja::Value;

Form formOf(const Marker &marker) {
  return marker.token ? Form::token(*marker.token) : Form::text(std::string(marker.spelling));
}

Form until(const Marker &marker) {
  return marker.token ? Form::until(*marker.token) : Form::untilText(std::string(marker.spelling));
}

Form jsonFor(const Tool &tool, std::string schema) {
  std::string name = "the parameters of the tool " + quote(tool.name);
  return tool.isStrict() ? Form::json(std::move(schema), std::move(name))
                         : Form::lenientJson(std::move(schema), std::move(name));
}

Form callId() {
  std::vector<Form> characters;
  for (const char character : CallIdCharacters)
    characters.push_back(Form::text({character}));
  return Form::sequence(std::vector(CallIdSize, Form::choice(std::move(characters))));
}

Form jsonValue(const Tool &tool, Value schema) {
  for (const char *key : {"$defs", "definitions"})
    if (const Value definitions = tool.parameters().field(key); !definitions.isAbsent())
      schema = withField(schema, key, definitions);
  return jsonFor(tool, std::string(dumpJson(schema).view()));
}

/// A string without escapes, which a schema of JSON cannot describe, and then `end`. `untilEnd` is
/// any such string.
Form rawString(const Tool &tool, const Value &schema, Form end, Form untilEnd) {
  const Value constant = schema.field("const");
  const Value options = constant.isAbsent() ? schema.field("enum") : Value::list({constant});
  if (options.sequence() != nullptr) {
    std::vector<Form> texts;
    for (const Value &option : options.sequence()->items)
      texts.push_back(
          Form::text(std::string((option.isString() ? option.text() : dumpJson(option)).view())));
    return Form::sequence({Form::choice(std::move(texts)), std::move(end)});
  }
  const std::string spelled(dumpJson(schema).view());
  for (const char *keyword : {"pattern", "format", "minLength", "maxLength", "enum", "const"})
    if (tool.isStrict() && spelled.find(concat('"', keyword, "\": ")) != std::string::npos)
      failAs<Unsupported>("'", keyword, "' cannot be enforced on a string of the tool ",
                          quote(tool.name), " in this model's format");
  return untilEnd;
}

Form xmlParameter(const Tool &tool, std::string_view key, const Value &schema) {
  const Form end = Form::text("\n</parameter>");
  return Form::sequence({Form::text(concat("<parameter=", key, ">\n")),
                         typesOf(schema).contains("string")
                             ? rawString(tool, schema, end, Form::untilText("</parameter>"))
                             : Form::sequence({jsonValue(tool, schema), end}),
                         Form::text("\n")});
}

/// The reader takes JSON too, which is how all but plain strings are held to their schemas.
Form gemmaParameter(const Tool &tool, std::string_view key, const Value &schema,
                    const Marker &quote) {
  const Form name = Form::text(concat(key, ":"));
  if (typesOf(schema) != std::set<std::string>{"string"})
    return Form::sequence({name, jsonValue(tool, schema)});
  return Form::sequence(
      {name, formOf(quote), rawString(tool, schema, formOf(quote), until(quote))});
}

/// The parameters in their order, less any that are not required, with `separator` between.
Form parameterList(
    const Tool &tool, const std::string &separator,
    const std::function<Form(std::string_view key, const Value &schema)> &formOfOne) {
  const Value properties = tool.parameters().field("properties");
  const Value required = tool.parameters().field("required");
  const Collection *dict = properties.collection(Collection::Dict);
  // For the parameters from the last back to this one: all that may follow an earlier one, and all
  // that may stand alone.
  std::vector<Form> following;
  std::vector<Form> alone = {Form::sequence({})};
  for (size_t i = dict != nullptr ? dict->keys.size() : 0; i-- > 0;) {
    const Form parameter = formOfOne(dict->keys[i].text().view(), dict->items[i]);
    const bool isRequired = required.sequence() != nullptr &&
                            std::ranges::count(required.sequence()->items, dict->keys[i]) != 0;
    if (isRequired)
      alone.clear();
    if (!separator.empty())
      alone.push_back(Form::sequence({parameter, Form::sequence(following)}));
    const Form later =
        separator.empty() ? parameter : Form::sequence({Form::text(separator), parameter});
    following.insert(following.begin(), isRequired ? later : Form::optional(later));
  }
  return separator.empty() ? Form::sequence(std::move(following)) : Form::choice(std::move(alone));
}

class FormBuilder {
public:
  FormBuilder(const Syntax &syntax, const ChatSettings &settings)
      : syntax(syntax), settings(settings) {}

  Form reply() const {
    std::vector<Form> endings;
    if (syntax.format != nullptr)
      endings.push_back(calls());
    if (settings.choice != ToolChoice::Required)
      endings.push_back(answer());
    return Form::sequence({reasoning(), Form::choice(std::move(endings))});
  }

private:
  Form reasoning() const {
    if (syntax.isHarmony) {
      // Any other marker would start a header.
      const Marker &end = *syntax.find(Mark::End);
      const Form thought = end.token ? Form::sequence({Form::freeText(), formOf(end)}) : until(end);
      return Form::optional(Form::sequence(
          {spell("<|channel|>analysis<|message|>"), thought, spell("<|start|>assistant")}));
    }
    const Marker *opener = syntax.find(Mark::ReasoningOpen);
    if (opener == nullptr || (syntax.skipsReasoning && !syntax.startsInReasoning))
      return Form::sequence({});
    Form rest = Form::sequence({until(*syntax.find(Mark::ReasoningClose)), Form::space()});
    return syntax.startsInReasoning
               ? std::move(rest)
               : Form::optional(Form::sequence({formOf(*opener), std::move(rest)}));
  }

  Form answer() const {
    Form body = Form::freeText();
    if (settings.schema)
      body = settings.schema->empty() ? Form::jsonObject() : Form::json(*settings.schema);
    else if (syntax.format != nullptr && !syntax.isHarmony)
      body = textBesideCalls();
    return syntax.isHarmony
               ? Form::sequence({spell("<|channel|>final<|message|>"), std::move(body)})
               : std::move(body);
  }

  /// It must not be taken for a call, which would then not be held to its schema.
  Form textBesideCalls() const {
    if (syntax.format->kind == CallFormat::BareJson)
      return Form::textNotStartingWith(concat("{", WhiteSpace));
    if (const Marker &opener = *syntax.find(Mark::CallOpen); !opener.token)
      failAs<Unsupported>("a strict tool must be required, since the vocabulary has no token ",
                          opener.spelling);
    return Form::sequence({Form::freeText(), Form::optional(calls())});
  }

  Form calls() const {
    const CallFormat &format = *syntax.format;
    std::vector<Form> choices;
    for (const Tool &tool : syntax.tools)
      if (settings.requiredTool.empty() || tool.name == settings.requiredTool)
        choices.push_back(spell(format.call, &tool));
    const Form call = Form::choice(std::move(choices));
    std::vector<Form> all = {spell(format.opening), call};
    if (format.separator != nullptr && !syntax.allowsOneCall)
      all.push_back(Form::repeated(Form::sequence({spell(format.separator), call})));
    all.push_back(spell(format.closing));
    return Form::sequence(std::move(all));
  }

  Form arguments(const Tool &tool) const {
    switch (syntax.format->kind) {
    case CallFormat::Xml:
      return parameterList(tool, "", std::bind_front(xmlParameter, std::cref(tool)));
    case CallFormat::Python:
      return parameterList(tool, ", ", [&](std::string_view key, const Value &schema) {
        return Form::sequence({Form::text(concat(key, "=")), jsonValue(tool, schema)});
      });
    case CallFormat::Gemma:
      return parameterList(tool, ",", [&](std::string_view key, const Value &schema) {
        return gemmaParameter(tool, key, schema, *syntax.find(Mark::Quote));
      });
    default:
      return jsonFor(tool, std::string(dumpJson(tool.parameters()).view()));
    }
  }

  /// For a pattern of a CallFormat. Text that is next to a name stays one piece with it.
  Form spell(std::string_view pattern, const Tool *tool = nullptr) const {
    std::vector<Form> pieces;
    const auto addText = [&](std::string_view text) {
      if (pieces.empty() || pieces.back().kind != Form::Kind::Text)
        pieces.push_back(Form::text(""));
      pieces.back().bytes += text;
    };
    for (size_t size = 0; !pattern.empty(); pattern.remove_prefix(size)) {
      const auto marker = std::ranges::find_if(
          syntax.markers, [&](const Marker &each) { return pattern.starts_with(each.spelling); });
      size = pattern[0] == '$' ? 2 : 1;
      if (marker != syntax.markers.end()) {
        pieces.push_back(formOf(*marker));
        size = marker->spelling.size();
      } else if (pattern.starts_with("$N")) {
        addText(tool->name);
      } else if (pattern.starts_with("$A")) {
        pieces.push_back(arguments(*tool));
      } else if (pattern[0] == '$') {
        pieces.push_back(pattern[1] == 'I' ? callId() : Form::space());
      } else {
        addText(pattern.substr(0, 1));
      }
    }
    return Form::sequence(std::move(pieces));
  }

  const Syntax &syntax;
  const ChatSettings &settings;
};

} // namespace

std::optional<Form> formOfReply(const Conversation &conversation) {
  const ChatSettings &settings = conversation.settings();
  const bool bindsCalls = settings.choice == ToolChoice::Auto
                              ? std::ranges::any_of(settings.tools, &Tool::isStrict)
                              : !settings.tools.empty();
  if (!bindsCalls && !settings.schema)
    return std::nullopt;
  return FormBuilder(*conversation.syntax(), settings).reply();
}

} // namespace ingot::reply
