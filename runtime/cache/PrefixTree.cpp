#include "runtime/cache/PrefixTree.h"

namespace ingot {

PrefixTree::Node *PrefixTree::find(uint64_t scope, const Node *parent,
                                   std::span<const int32_t> tokens) {
  const auto found = nodes.find(KeyView{scope, idOf(parent), tokens});
  return found == nodes.end() ? nullptr : &found->second;
}

PrefixTree::Node &PrefixTree::insert(uint64_t scope, Node *parent,
                                     std::span<const int32_t> tokens) {
  if (Node *known = find(scope, parent, tokens))
    return *known;
  Node added{.pages = std::vector(pools, NoPage), .parent = parent, .id = ++lastId};
  auto &[key, node] =
      *nodes.emplace(Key{scope, idOf(parent), {tokens.begin(), tokens.end()}}, std::move(added))
           .first;
  node.key = &key;
  if (parent)
    ++parent->children;
  return node;
}

PrefixTree::Branch PrefixTree::nearestIdle(uint64_t scope, const Node *parent,
                                           std::span<const int32_t> tokens, bool onlyLeaves) {
  Branch best;
  const auto consider = [&](Node &node) {
    const size_t shared = std::ranges::mismatch(tokens, node.key->tokens).in1 - tokens.begin();
    if (node.key->scope == scope && node.parent == parent && node.users == 0 &&
        (!best.node || shared > best.shared) &&
        (!onlyLeaves || (shared != 0 && node.children == 0)))
      best = {&node, shared};
  };
  const auto next = nodes.lower_bound(KeyView{scope, idOf(parent), tokens});
  if (next != nodes.end())
    consider(next->second);
  if (next != nodes.begin())
    consider(std::prev(next)->second);
  return best;
}

std::vector<int32_t> PrefixTree::pagesFrom(const Node &top) const {
  std::vector<int32_t> found;
  for (std::vector<const Node *> open = {&top}; !open.empty();) {
    const Node &node = *open.back();
    open.pop_back();
    std::ranges::remove_copy(node.pages, std::back_inserter(found), NoPage);
    auto child = nodes.lower_bound(KeyView{node.key->scope, node.id, {}});
    for (uint32_t count = 0; count < node.children; ++count, ++child)
      open.push_back(&child->second);
  }
  return found;
}

void PrefixTree::removePage(Node &node, int32_t page) noexcept {
  std::ranges::replace(node.pages, page, NoPage);
  prune(&node);
}

void PrefixTree::removeUser(Node &node) noexcept {
  --node.users;
  prune(&node);
}

void PrefixTree::prune(Node *node) noexcept {
  while (node && node->users == 0 && node->children == 0 &&
         std::ranges::max(node->pages) == NoPage) {
    Node *parent = node->parent;
    if (!node->snapshots.empty())
      releaseSnapshots(*node);
    nodes.erase(nodes.find(*node->key));
    if (parent)
      --parent->children;
    node = parent;
  }
}

} // namespace ingot
