#pragma once

#include "runner/request/Fields.h"

#include <unordered_map>

namespace ingot::serve {

/// A request's body as JSON.
class JsonBody {
public:
  /// Throws Refusal if the text is not JSON, or is too deep, and calls it `what`.
  explicit JsonBody(std::string_view text, const char *what = "the body");

  const Json &root() const { return tree.root; }
  /// The text of a part of it, with the keys in the client's order, which a prompt or a schema
  /// shows.
  std::string spell(const Json &value) const;

private:
  /// Json's own destructor allocates, and ends the process if it cannot. This one does not.
  struct Tree {
    ~Tree();
    Json root;
  };

  Tree tree;
  /// For each member of an object, how many came before it in the text.
  std::unordered_map<const Json *, size_t> places;
};

} // namespace ingot::serve
