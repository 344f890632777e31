#pragma once

#include "compiler/frontend/files/JsonValue.h"
#include "runtime/image/Settings.h"

#include <set>

namespace ingot {

/// The settings of a folder's image processor, as a tower reads them. A step that is switched on
/// and that the tower has not asked about is refused.
class ProcessorJson {
public:
  /// Nothing if the folder has none.
  static std::optional<ProcessorJson> find(const std::filesystem::path &folder);

  JsonValue operator[](std::string_view key);
  /// Refuses a processor of another class than one whose name starts so.
  void expectClass(std::initializer_list<std::string_view> names);
  /// Refuses a value other than the one that follows from the model's config.
  static void expect(const JsonValue &value, int64_t implied, int64_t fallback);
  /// Reads the filter and the normalization into `settings`, whose filter is the default. So are
  /// these, for levels from 0 to 1.
  void readPixels(image::Settings &settings, bool normalizes, std::array<float, 3> mean,
                  std::array<float, 3> deviation);
  void refuseUnread() const;

  /// Those of the processor that holds this one, and writes the prompt.
  JsonValue outer;

private:
  JsonValue json;
  std::set<std::string, std::less<>> readKeys;
};

} // namespace ingot
