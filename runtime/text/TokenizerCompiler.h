// Turns a tokenizer of any format into the blob that `Tokenizer` reads: flat, versioned and free of
// pointers. Every function here fails with the source's name on what it cannot reproduce exactly.
#pragma once

#include "runtime/text/readers/Sources.h"

#include "runtime/text/encode/Frame.h"
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// Recognises by content: tokenizer.json, tekken.json, SentencePiece, tiktoken, and both kinds of
/// tokenizer.bin.
std::string compileTokenizer(std::string_view bytes, std::string_view sourceName,
                             const TokenizerOptions &options = {});

/// The same for a file, or for the tokenizer in a folder. A file named tokenizer.json,
/// tokenizer.model, vocab.txt or vocab.json takes the options that lie beside it, and vocab.json
/// its merges.txt. `frames`, if given, gets the tokens that the tokenizer puts around a text, which
/// are no part of the blob.
std::string compileTokenizerFile(const std::filesystem::path &path, Frames *frames = nullptr);

/// The most complete description of a tokenizer in `folder`.
std::optional<std::filesystem::path> findTokenizerFile(const std::filesystem::path &folder);

std::string compileTokenizer(const GgufTokenizer &source, std::string_view sourceName);

} // namespace ingot
