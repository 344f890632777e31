#pragma once

#include "runtime/include/ingot_abi.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// One function of an exported model, with the lists that its header points to.
struct Entry {
  std::string_view name() const { return header.name; }

  /// Null if it has none of that name.
  const IngotPort *findPort(std::string_view port) const {
    const auto found = std::ranges::find(ports, port, &IngotPort::name);
    return found == ports.end() ? nullptr : &*found;
  }

  IngotEntry header;
  /// The outputs come first, and there is one at least. All lie within the arena.
  std::vector<IngotPort> ports;
  /// Never empty, and all of kinds that this version knows.
  std::vector<IngotPool> pools;
  /// Each lies within the weights, and has at least one part.
  std::vector<IngotSparseRead> sparseReads;
  /// Empty if every token has a logit. Each is below the vocabulary's size.
  std::vector<int32_t> logitIds;
  // These live as long as the file.
  std::string_view weights;
  std::string_view description;
};

inline bool isInput(const IngotPort &port) { return (port.flags & INGOT_PORT_INPUT) != 0; }

/// Gives an entry or a port its name, which must fit.
template <typename Struct>
Struct named(std::string_view name, Struct record) {
  record.size = sizeof record;
  name.copy(record.name, sizeof record.name - 1);
  return record;
}

} // namespace ingot
