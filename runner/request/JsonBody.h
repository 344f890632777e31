#pragma once

#include "runner/request/Fields.h"
#include "runner/request/RequestMemory.h"

#include <unordered_map>

namespace ingot::serve {

/// A request's body as JSON. A value takes up to 50 times its text, so each is charged as it is
/// read.
class JsonBody {
public:
  /// Throws Refusal if the text is not JSON, or is too deep or too large.
  JsonBody(std::string_view text, Account &account);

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

  Charge charge;
  Tree tree;
  /// For each member of an object, how many came before it in the text.
  std::unordered_map<const Json *, size_t> places;
};

} // namespace ingot::serve
