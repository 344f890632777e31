#pragma once

#include "runtime/include/ingot_group.h"

#include <string>
#include <vector>

namespace ingot {

/// The ranks of a split model, as one of them sees them. All ranks make each call together.
class Group {
public:
  explicit Group(const IngotGroup &given);

  uint32_t rank() const { return given.rank; }
  uint32_t ranks() const { return given.ranks; }
  /// `asked`, or if that is 0, this rank's share of its cores.
  unsigned threads(unsigned asked) const;

  /// Asks what to transfer with each other rank, and does it.
  template <typename Plan>
  void exchange(Plan plan) {
    for (uint32_t peer = 0; peer < ranks(); ++peer)
      if (peer != rank())
        transfers[peer] = plan(peer);
    transfer();
  }

  /// Gives every rank the words of rank 0.
  void broadcast(std::vector<int32_t> &words);
  /// Gives rank 0 the text of every rank.
  std::vector<std::string> collect(const std::string &text);

private:
  void transfer();

  IngotGroup given;
  std::vector<IngotTransfer> transfers;
  bool isBroken = false;
};

} // namespace ingot
