// The chat page. CMake builds the files of this folder into the program.
#pragma once

#include <span>
#include <string_view>

namespace ingot::serve {

struct PageFile {
  /// Such as "/chat.js".
  std::string_view path;
  std::string_view type;
  std::string_view contents;
};

std::span<const PageFile> pageFiles();

} // namespace ingot::serve
