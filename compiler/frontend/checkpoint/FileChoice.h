// Which files of a folder, or of a repository on the hub, hold the weights.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

/// From the names of a folder's files, picks one file, one index, or the shards of a checkpoint
/// that has no index. Fails, naming `origin`, if there is no checkpoint or no single choice.
/// An adapter's files do not count.
std::vector<std::string> chooseWeights(const std::vector<std::string> &names,
                                       const std::string &origin);

/// The files that belong with `name`: all shards of its set, or itself alone.
std::vector<std::string> withSiblingShards(const std::string &name,
                                           const std::vector<std::string> &names,
                                           const std::string &origin);

/// One of the files that PEFT saves.
bool isAdapterFile(std::string_view name);
/// From the names of a folder's files, the one with a PEFT adapter's tensors.
std::optional<std::string> chooseAdapter(const std::vector<std::string> &names);
/// Whether the folder has an adapter, but not the model that this is for.
bool isAdapterAlone(const std::vector<std::string> &names);

/// Going by the name alone.
bool mayHoldWeights(std::string_view fileName);
/// Whether it is named as llama.cpp's file of a vision tower is, which is no model by itself.
bool isProjectorFile(std::string_view name);
/// Those of the names, with the files of 16 bits first.
std::vector<std::string> projectorFiles(std::vector<std::string> names);
bool isIndex(std::string_view name);

/// The shards that an index lists, each once. They are plain names in the index's folder.
std::vector<std::string> listedShards(const std::filesystem::path &index);

/// Whether appending `name` to a folder gives a file directly in that folder.
bool isPlainFileName(std::string_view name);

} // namespace ingot
