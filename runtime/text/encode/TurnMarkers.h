// The tokens that frame the turns of a chat, which some files store as ordinary text.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace ingot {

inline constexpr auto TurnOpeners = std::to_array<std::string_view>(
    {"<|im_start|>", "<|im_sep|>", "<|start_header_id|>", "<|end_header_id|>", "<start_of_turn>",
     "<|system|>", "<|user|>", "<|assistant|>", "<|start_of_role|>", "<|end_of_role|>"});

inline constexpr auto TurnClosers = std::to_array<std::string_view>(
    {"<|end_of_text|>", "<|eom_id|>", "<|eot_id|>", "<|endoftext|>", "<|im_end|>", "<|end|>",
     "<|eot|>", "<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<end_of_turn>",
     "<end_of_utterance>", "<turn|>", "<|tool_response>", "<｜end▁of▁sentence｜>", "[e~[",
     "<|ifm|im_end|>"});

/// Whether a token with this spelling is a control token, whatever its file says.
inline bool isTurnMarker(std::string_view spelling) {
  return std::ranges::count(TurnOpeners, spelling) + std::ranges::count(TurnClosers, spelling) != 0;
}

/// Whether a token with this spelling switches reasoning on, or frames it. The cards of Gemma 4 and
/// Magistral tell users to write such tokens into the system prompt.
inline bool isReasoningMarker(std::string_view spelling) {
  constexpr auto Markers = std::to_array<std::string_view>(
      {"<|think|>", "<think>", "</think>", "[THINK]", "[/THINK]", "<seed:think>", "</seed:think>",
       "<|START_THINKING|>", "<|END_THINKING|>"});
  return std::ranges::count(Markers, spelling) != 0;
}

/// Whether an added token with this spelling frames a turn, reasoning, a call, a file or a gap, as
/// "<｜User｜>", "</think>" and "<tool_response>" do. Tags of HTML and runs of spaces do not.
inline bool isFrameMarker(std::string_view spelling) {
  constexpr auto Signs =
      std::to_array<std::string_view>({"|", "｜", "think", "THINK", "tool", "TOOL", "function",
                                       "arg_", "ARGS", "fim", "file_sep", "repo_name"});
  return (spelling.starts_with('<') || spelling.starts_with('[')) &&
         std::ranges::any_of(Signs, [&](std::string_view sign) {
           return spelling.find(sign) != std::string_view::npos;
         });
}

} // namespace ingot
