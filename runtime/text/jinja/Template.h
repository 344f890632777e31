// The subset of Jinja that chat templates use, configured as transformers configures it. The text
// that comes out knows which of its bytes came from marked text among the variables.
#pragma once

#include "runtime/text/jinja/Parser.h"

namespace ingot::jinja {

class Template {
public:
  explicit Template(std::string_view source);

  MarkedText render(Variables variables) const;

private:
  Node root;
};

} // namespace ingot::jinja
