// A program's record of its files, so that no input is overwritten, no output comes from an input
// that changed, and no partial file is left. It takes over signals, which is not for a library to
// do: until a `main` calls guardFiles nothing is recorded, and libingot never calls it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace ingot {

/// From now on a signal that ends the program first removes its partial files. A crash that follows
/// a change to a watched file becomes a message, which starts with `prefix`, and exit status 2.
void guardFiles(const char *prefix);

/// No OutputFile may replace this file. MappedFile and readTextFile call it themselves.
void noteInput(const std::filesystem::path &path);
/// The input that `path` leads to, through any kind of link.
std::optional<std::filesystem::path> inputAt(const std::filesystem::path &path);

/// Notes an input that must not change until `unwatchInput`, as a mapped one must not.
void watchInput(const std::filesystem::path &path, int descriptor);
void unwatchInput(int descriptor);
/// The same until the program ends, for a file that libingot maps.
void watchInput(const std::filesystem::path &path);
/// Those that are watched stay so, but no further one is noted or watched.
void closeRecordOfInputs();

/// If an input changed while it was watched, the message for that; otherwise null. Such a change
/// explains any other failure.
const std::string *changedInput();
/// Fails with that message.
void checkInputs();
/// For a signal handler: ends the program with that message.
void exitIfInputChanged();

void removeOnSignal(const std::filesystem::path &partial);

} // namespace ingot
