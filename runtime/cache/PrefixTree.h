#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

namespace ingot {

constexpr int32_t NoPage = -1;

/// The slot that holds a recurrent state after so many tokens.
struct Snapshot {
  size_t position;
  int32_t slot;
};

/// Finds cached pages and states by their text. A node stands for one block of tokens, and its
/// parent for the block before, so sequences that begin alike have the same path from the root.
/// Each scope has a root of its own.
///
/// A node may lack the page of any pool, as where a window has moved on. It lasts for as long as it
/// has a page, a child or a user, and its snapshots end with it.
class PrefixTree {
  /// A parent's id, and a block's tokens. Only a leaf without users may have fewer than fill it.
  struct Key {
    uint64_t scope;
    uint64_t parent;
    std::vector<int32_t> tokens;
  };

public:
  struct Node {
    /// For each pool; NoPage where there is none.
    std::vector<int32_t> pages;
    /// The recurrent states that are kept after tokens of this block.
    std::vector<Snapshot> snapshots;
    /// The sequences whose path it lies on.
    uint32_t users = 0;
    uint32_t children = 0;
    Node *parent = nullptr;
    uint64_t id = 0;
    const Key *key = nullptr;
  };

  /// A node whose first `shared` tokens are those that were looked for.
  struct Branch {
    Node *node = nullptr;
    size_t shared = 0;
  };

  explicit PrefixTree(size_t pools) : pools(pools) {}

  // A null parent is the scope's root.
  Node *find(uint64_t scope, const Node *parent, std::span<const int32_t> tokens);
  /// Finds or adds the node. It must be given a user.
  Node &insert(uint64_t scope, Node *parent, std::span<const int32_t> tokens);
  /// The child without users that shares most with `tokens`, if there is one next to them in order.
  /// With `onlyLeaves`, it must have no child and share something.
  Branch nearestIdle(uint64_t scope, const Node *parent, std::span<const int32_t> tokens,
                     bool onlyLeaves);

  /// Those of the node and of all that follows it.
  std::vector<int32_t> pagesFrom(const Node &top) const;

  // These may end the node, and then its ancestors.
  void removePage(Node &node, int32_t page) noexcept;
  void removeUser(Node &node) noexcept;
  /// Called before a node that has snapshots ends. It must not throw.
  std::function<void(Node &)> releaseSnapshots;

private:
  struct KeyView {
    uint64_t scope;
    uint64_t parent;
    std::span<const int32_t> tokens;
  };

  struct Order {
    using is_transparent = void; // NOLINT(readability-identifier-naming): std::map names it.
    bool operator()(const auto &a, const auto &b) const {
      if (a.scope != b.scope)
        return a.scope < b.scope;
      return a.parent != b.parent ? a.parent < b.parent
                                  : std::ranges::lexicographical_compare(a.tokens, b.tokens);
    }
  };

  static uint64_t idOf(const Node *node) { return node ? node->id : 0; }
  void prune(Node *node) noexcept;

  size_t pools;
  uint64_t lastId = 0;
  std::map<Key, Node, Order> nodes;
};

/// The nodes of a sequence's first blocks.
using Path = std::vector<PrefixTree::Node *>;

} // namespace ingot
