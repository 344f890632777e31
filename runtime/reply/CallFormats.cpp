#include "runtime/reply/CallFormats.h"

#include "runtime/text/jinja/Json.h"

namespace ingot::reply {
namespace {

const CallFormat *formatWith(std::string_view CallFormat::*sign, std::string_view prompt) {
  for (const CallFormat &format : callFormats())
    if (!(format.*sign).empty() && prompt.find(format.*sign) != std::string_view::npos)
      return &format;
  return nullptr;
}

/// As JSON or, for Python, as keywords with values in JSON.
void spellArguments(MarkedText &out, const CallFormat &format, const jinja::Value &arguments) {
  const jinja::Collection *dict = arguments.collection(jinja::Collection::Dict);
  if (format.kind != CallFormat::Python || dict == nullptr) {
    out.append(dumpJson(arguments));
    return;
  }
  for (size_t i = 0; i < dict->keys.size(); ++i) {
    out.append(i == 0 ? "" : ", ");
    out.append(dict->keys[i].text());
    out.append("=");
    out.append(dumpJson(dict->items[i]));
  }
}

} // namespace

MarkedText CallFormat::write(std::span<const WrittenCall> calls) const {
  MarkedText out;
  const auto spell = [&](std::string_view pattern, const WrittenCall &written) {
    for (size_t at = 0; (at = pattern.find('$')) != std::string_view::npos;
         pattern.remove_prefix(at + 2)) {
      out.append(pattern.substr(0, at));
      if (pattern[at + 1] == 'N')
        out.append(written.name, Origin::Outsider);
      else if (pattern[at + 1] == 'A')
        spellArguments(out, *this, written.arguments);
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

std::span<const CallFormat> callFormats() {
  constexpr std::string_view Object = R"({"name": "$N", "arguments": $A})";
  static const std::vector<MarkSpelling> Tags = {{Mark::CallOpen, "<tool_call>"},
                                                 {Mark::CallClose, "</tool_call>"}};
  static const std::vector<MarkSpelling> Mistral = {{Mark::CallOpen, "[TOOL_CALLS]"},
                                                    {Mark::CallId, "[CALL_ID]"},
                                                    {Mark::CallArguments, "[ARGS]"}};
  static const std::vector<CallFormat> Formats = {
      {.name = "gpt-oss",
       .kind = CallFormat::Harmony,
       .signature = "to=functions.probe_tool<|channel|>",
       .call = "<|channel|>commentary to=functions.$N <|constrain|>json<|message|>$A",
       .markers = {{Mark::Start, "<|start|>"},
                   {Mark::Channel, "<|channel|>"},
                   {Mark::Constrain, "<|constrain|>"},
                   {Mark::Message, "<|message|>"},
                   {Mark::End, "<|end|>"}}},
      {.name = "llama3",
       .kind = CallFormat::BareJson,
       .signature = R"(<|end_header_id|>{"name":"probe_tool","parameters")",
       .call = R"({"name": "$N", "parameters": $A})",
       .separator = "; ",
       .markers = {{Mark::CallOpen, "<|python_tag|>"}}},
      {.name = "mistral-v3",
       .kind = CallFormat::NamedJson,
       .signature = R"([TOOL_CALLS][{"name":"probe_tool")",
       .opening = "[TOOL_CALLS]$_[",
       .call = Object,
       .separator = ", ",
       .closing = "]",
       .markers = Mistral},
      {.name = "mistral-v11",
       .kind = CallFormat::NamedJson,
       .signature = "[TOOL_CALLS]probe_tool[CALL_ID]",
       .call = "[TOOL_CALLS]$N[CALL_ID]$I[ARGS]$A",
       .separator = "",
       .markers = Mistral},
      {.name = "mistral-v13",
       .kind = CallFormat::NamedJson,
       .signature = "[TOOL_CALLS]probe_tool[ARGS]",
       .call = "[TOOL_CALLS]$N[ARGS]$A",
       .separator = "",
       .markers = Mistral},
      {.name = "phi4",
       .kind = CallFormat::Json,
       .signature = R"(<|assistant|><|tool_call|>[{"name":"probe_tool")",
       .hint = "<|/tool|>",
       .opening = "<|tool_call|>[",
       .call = Object,
       .separator = ", ",
       .closing = "]<|/tool_call|>",
       .markers = {{Mark::CallOpen, "<|tool_call|>"},
                   {Mark::CallOpen, "functools["},
                   {Mark::CallClose, "<|/tool_call|>"}}},
      {.name = "granite3",
       .kind = CallFormat::Json,
       .signature = R"(<|tool_call|>[{"name":"probe_tool")",
       .hint = "<|end_of_role|>",
       .opening = "<|tool_call|>[",
       .call = Object,
       .separator = ", ",
       .closing = "]",
       .markers = {{Mark::CallOpen, "<|tool_call|>"}, {Mark::CallOpen, "<tool_call>"}}},
      {.name = "gemma4",
       .kind = CallFormat::Gemma,
       .signature = "<|tool_call>call:probe_tool{",
       .call = "<|tool_call>call:$N{$A}<tool_call|>",
       .separator = "",
       .markers = {{Mark::CallOpen, "<|tool_call>"},
                   {Mark::CallClose, "<tool_call|>"},
                   {Mark::Quote, R"(<|"|>)"}}},
      {.name = "lfm2",
       .kind = CallFormat::Python,
       .signature = "<|tool_call_start|>[probe_tool(",
       .hint = "Listoftools:",
       .opening = "<|tool_call_start|>[",
       .call = "$N($A)",
       .separator = ", ",
       .closing = "]<|tool_call_end|>",
       .markers = {{Mark::CallOpen, "<|tool_call_start|>"},
                   {Mark::CallClose, "<|tool_call_end|>"}}},
      {.name = "qwen-xml",
       .kind = CallFormat::Xml,
       .signature = "<tool_call><function=probe_tool>",
       .call = "<tool_call>\n<function=$N>\n$A</function>\n</tool_call>",
       .separator = "\n",
       .markers = Tags},
      {.name = "hermes",
       .kind = CallFormat::Json,
       .signature = R"(<tool_call>{"name":"probe_tool")",
       .hint = "<tool_call>{",
       .call = "<tool_call>\n{\"name\": \"$N\", \"arguments\": $A}\n</tool_call>",
       .separator = "\n",
       .markers = Tags}};
  return Formats;
}

const CallFormat &harmonyFormat() { return callFormats().front(); }

const CallFormat *findCallFormat(std::string_view name) {
  for (const CallFormat &format : callFormats())
    if (format.name == name)
      return &format;
  return nullptr;
}

const CallFormat *formatShownIn(std::string_view prompt) {
  return formatWith(&CallFormat::signature, prompt);
}

const CallFormat *formatNamedIn(std::string_view prompt) {
  return formatWith(&CallFormat::hint, prompt);
}

} // namespace ingot::reply
