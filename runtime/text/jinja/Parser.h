#pragma once

#include "runtime/text/jinja/Value.h"

namespace ingot::jinja {

/// A statement or an expression. The comments give the children.
struct Node {
  enum Kind : uint8_t {
    Block,     ///< statements
    Print,     ///< expression
    If,        ///< condition, block, condition, block, ..., else block
    For,       ///< target, iterable, condition, block, else block
    Set,       ///< target, expression or block
    Macro,     ///< parameters as keywords with their defaults, block
    CallBlock, ///< the macro `caller`, call
    Break,
    Continue,
    Literal,
    Variable,
    List,        ///< items
    Tuple,       ///< items
    Dict,        ///< key, value, key, value, ...
    Attribute,   ///< object
    Index,       ///< object, index
    Slice,       ///< object, start, stop, step
    Call,        ///< function or method, arguments
    Filter,      ///< subject, arguments
    Test,        ///< subject, arguments
    Keyword,     ///< value; among arguments
    Not,         ///< operand
    And,         ///< left, right
    Or,          ///< left, right
    Binary,      ///< left, right
    Comparisons, ///< first operand, then each further one as a keyword named by its operator
    Conditional, ///< condition, then, else
  };

  Kind kind;
  int line;
  std::string name; ///< Of the macro, variable, attribute, filter, test, keyword or operator.
  std::vector<Node> children;
  Value literal; ///< Of an attribute, its name.
  int depth = 1;
};

/// Gives a Block. Fails with the line, and with the name of what is not supported.
Node parse(std::string_view source);

} // namespace ingot::jinja
