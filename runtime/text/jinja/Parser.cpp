#include "runtime/text/jinja/Parser.h"

#include "runtime/text/jinja/Lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace ingot::jinja {
namespace {

using Words = std::initializer_list<std::string_view>;

class Parser {
public:
  explicit Parser(std::string_view source) : tokens(lex(source)) {}

  Node parseTemplate() { return parseBlock({}); }

private:
  /// Counts one level of recursion for as long as it lives.
  struct Nesting {
    explicit Nesting(Parser &parser) : depth(parser.nesting) {
      // The template's own block and a tag's whole expression are not nested in anything.
      if (++depth > limits::MaxTemplateDepth + 2)
        parser.refuse("it is nested more than ", limits::MaxTemplateDepth, " deep");
    }
    ~Nesting() { --depth; }
    int &depth;
  };

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    fail("line ", peek().line, ": ", parts...);
  }

  [[noreturn]] void expected(std::string_view what) const {
    refuse("expected ", what, ", not ",
           at(Token::End) ? "the end" : "'" + peek().text.substr(0, 40) + "'");
  }

  void checkDepth(int depth) const {
    if (depth > limits::MaxTemplateLevels)
      refuse("its tags and operators are nested more than ", limits::MaxTemplateLevels,
             " levels deep");
  }

  const Token &peek(size_t ahead = 0) const {
    return tokens[std::min(next + ahead, tokens.size() - 1)];
  }
  bool at(Token::Kind kind) const { return peek().kind == kind; }

  bool at(Words words, size_t ahead = 0) const {
    const Token &token = peek(ahead);
    return (token.kind == Token::Name || token.kind == Token::Symbol) &&
           std::ranges::find(words, token.text) != words.end();
  }

  bool accept(std::string_view word) {
    const bool found = at({word});
    next += static_cast<size_t>(found);
    return found;
  }

  void expect(std::string_view word) {
    if (!accept(word))
      expected(concat("'", word, "'"));
  }

  std::string take() { return tokens[next++].text; }

  std::string takeName() {
    if (!at(Token::Name))
      expected("a name");
    return take();
  }

  void closeTag() {
    if (!at(Token::Close))
      expected("the end of the tag");
    ++next;
  }

  void add(Node &parent, Node child) const {
    parent.depth = std::max(parent.depth, child.depth + 1);
    checkDepth(parent.depth);
    parent.children.push_back(std::move(child));
  }

  Node leaf(Node::Kind kind, std::string name = {}) const {
    return {kind, peek().line, std::move(name)};
  }

  Node wrap(Node::Kind kind, Node child, std::string name = {}) const {
    Node node = leaf(kind, std::move(name));
    add(node, std::move(child));
    return node;
  }

  Node literal(Value value) const { return {Node::Literal, peek().line, {}, {}, std::move(value)}; }

  /// Stops at the name of the first tag that is one of `ends`.
  Node parseBlock(Words ends) {
    const Nesting guard(*this);
    Node block = leaf(Node::Block);
    while (!at(Token::End)) {
      const Token &token = tokens[next++];
      if (token.kind == Token::Text) {
        add(block, wrap(Node::Print, literal(Value::string(token.text))));
      } else if (token.kind == Token::OpenBlock && at(ends)) {
        return block;
      } else {
        add(block,
            token.kind == Token::OpenPrint ? wrap(Node::Print, parseTuple()) : parseStatement());
        closeTag();
      }
    }
    if (ends.size() > 0)
      expected(concat("'", *std::rbegin(ends), "'"));
    return block;
  }

  Node parseBody(Words ends) {
    closeTag();
    return parseBlock(ends);
  }

  Node parseLastBody(std::string_view end) {
    Node body = parseBody({end});
    expect(end);
    return body;
  }

  Node parseElse(std::string_view end) {
    if (accept("else"))
      return parseLastBody(end);
    expect(end);
    return leaf(Node::Block);
  }

  Node parseStatement() {
    const std::string tag = takeName();
    if (tag == "if")
      return parseIf();
    if (tag == "for")
      return parseFor();
    if (tag == "set")
      return parseSet();
    if (tag == "macro")
      return parseMacro();
    if (tag == "call")
      return parseCallBlock();
    if (tag == "filter")
      return wrap(Node::Print, parseFilteredBlock(parseFilter(leaf(Node::Block)), "endfilter"));
    // transformers' own tag, which marks the assistant's text for training.
    if (tag == "generation")
      return wrap(Node::Print, parseLastBody("endgeneration"));
    if (tag == "break" || tag == "continue")
      return leaf(tag == "break" ? Node::Break : Node::Continue);
    const bool stray = tag.starts_with("end") || tag == "else" || tag == "elif";
    refuse("the tag '", tag, "' is ", stray ? "out of place" : "not supported");
  }

  Node parseIf() {
    Node node = leaf(Node::If);
    do {
      add(node, parseOr());
      add(node, parseBody({"elif", "else", "endif"}));
    } while (accept("elif"));
    add(node, parseElse("endif"));
    return node;
  }

  Node parseFor() {
    Node node = wrap(Node::For, parseTarget());
    expect("in");
    add(node, parseOr());
    add(node, accept("if") ? parseExpression() : literal(true));
    add(node, parseBody({"else", "endfor"}));
    add(node, parseElse("endfor"));
    return node;
  }

  Node parseSet() {
    Node node = wrap(Node::Set, parseTarget());
    add(node, accept("=") ? parseTuple() : parseFilteredBlock(leaf(Node::Block), "endset"));
    return node;
  }

  /// `filters` end in an empty block, which stands for the body that follows them.
  Node parseFilteredBlock(Node filters, std::string_view end) {
    while (accept("|"))
      filters = parseFilter(std::move(filters));
    Node body = parseLastBody(end);
    Node *innermost = &filters;
    for (; innermost->kind == Node::Filter; innermost = innermost->children.data())
      checkDepth(innermost->depth += body.depth);
    *innermost = std::move(body);
    return filters;
  }

  Node parseMacro() {
    Node node = leaf(Node::Macro, takeName());
    parseParameters(node);
    add(node, parseLastBody("endmacro"));
    return node;
  }

  Node parseCallBlock() {
    Node caller = leaf(Node::Macro, "caller");
    if (at({"("}))
      parseParameters(caller);
    Node call = parseExpression();
    if (call.kind != Node::Call)
      expected("a call");
    add(caller, parseLastBody("endcall"));
    Node node = wrap(Node::CallBlock, std::move(caller));
    add(node, std::move(call));
    return node;
  }

  void parseParameters(Node &node) {
    expect("(");
    parseItems(")", [&] {
      const std::string name = takeName();
      add(node,
          wrap(Node::Keyword, accept("=") ? parseExpression() : literal(Undefined{name}), name));
    });
  }

  /// A variable, a list of variables, or an attribute of a namespace.
  Node parseTarget() {
    const Nesting guard(*this);
    Node first = parseTargetItem();
    if (first.kind == Node::Variable && accept("."))
      return wrap(Node::Attribute, std::move(first), takeName());
    if (!at({","}))
      return first;
    Node list = wrap(Node::List, std::move(first));
    while (accept(","))
      add(list, parseTargetItem());
    return list;
  }

  Node parseTargetItem() {
    if (!accept("("))
      return leaf(Node::Variable, takeName());
    Node inner = parseTarget();
    expect(")");
    return inner;
  }

  /// One expression, or several with commas and no brackets.
  Node parseTuple() {
    Node first = parseExpression();
    if (!at({","}))
      return first;
    Node tuple = wrap(Node::Tuple, std::move(first));
    while (accept(",") && !at(Token::Close))
      add(tuple, parseExpression());
    return tuple;
  }

  Node parseExpression() {
    const Nesting guard(*this);
    Node node = parseOr();
    while (accept("if")) {
      Node choice = wrap(Node::Conditional, parseOr());
      add(choice, std::move(node));
      add(choice, accept("else") ? parseExpression() : literal(Undefined{"else"}));
      node = std::move(choice);
    }
    return node;
  }

  Node parseChain(Node::Kind kind, Words operators, Node (Parser::*parseOperand)()) {
    Node node = (this->*parseOperand)();
    while (at(operators)) {
      node = wrap(kind, std::move(node), take());
      add(node, (this->*parseOperand)());
    }
    return node;
  }

  // From the loosest binding to the tightest.
  Node parseOr() { return parseChain(Node::Or, {"or"}, &Parser::parseAnd); }
  Node parseAnd() { return parseChain(Node::And, {"and"}, &Parser::parseNot); }

  Node parseNot() {
    if (!accept("not"))
      return parseComparison();
    const Nesting guard(*this);
    return wrap(Node::Not, parseNot());
  }

  Node parseComparison() {
    const auto atOperator = [&] {
      return at({"==", "!=", "<", "<=", ">", ">=", "in"}) || (at({"not"}) && at({"in"}, 1));
    };
    Node node = parseSum();
    if (atOperator())
      node = wrap(Node::Comparisons, std::move(node));
    while (atOperator()) {
      std::string name = accept("not") ? "not " + take() : take();
      add(node, wrap(Node::Keyword, parseSum(), std::move(name)));
    }
    return node;
  }

  Node parseSum() { return parseChain(Node::Binary, {"+", "-"}, &Parser::parseJoin); }
  Node parseJoin() { return parseChain(Node::Binary, {"~"}, &Parser::parseProduct); }
  Node parseProduct() {
    return parseChain(Node::Binary, {"*", "/", "//", "%", "**"}, &Parser::parseFiltered);
  }

  Node parseFiltered() {
    Node node = parseSigned();
    while (at({"|", "is"})) {
      node = take() == "is" ? parseTest(std::move(node)) : parseFilter(std::move(node));
    }
    return node;
  }

  Node parseFilter(Node subject) {
    Node node = wrap(Node::Filter, std::move(subject), takeName());
    if (at({"("}))
      parseArguments(node);
    return node;
  }

  Node parseTest(Node subject) {
    const bool negated = accept("not");
    Node node = wrap(Node::Test, std::move(subject), takeName());
    const bool hasBareArgument = at(Token::String) || at(Token::Number) || at({"[", "{"}) ||
                                 (at(Token::Name) && !at({"and", "or", "else"}));
    if (at({"("}))
      parseArguments(node);
    else if (hasBareArgument)
      add(node, parsePostfix());
    return negated ? wrap(Node::Not, std::move(node)) : std::move(node);
  }

  Node parseSigned() {
    if (!at({"-", "+"}))
      return parsePostfix();
    const Nesting guard(*this);
    Node node = wrap(Node::Binary, literal(int64_t{take() == "-" ? -1 : 1}), "sign");
    add(node, parseSigned());
    return node;
  }

  Node parsePostfix() {
    Node node = parsePrimary();
    while (at({".", "[", "("})) {
      if (at({"."}) && peek(1).kind == Token::Number) {
        node = wrap(Node::Index, std::move(node), take());
        add(node, parseNumber());
      } else if (accept(".")) {
        node = wrap(Node::Attribute, std::move(node), takeName());
        node.literal = Value::string(node.name);
      } else if (accept("[")) {
        node = parseSubscript(std::move(node));
      } else {
        node = wrap(Node::Call, std::move(node));
        parseArguments(node);
      }
    }
    return node;
  }

  Node parseSubscript(Node object) {
    const auto parseBound = [&] { return at({":", "]"}) ? literal(None{}) : parseExpression(); };
    Node node = wrap(Node::Index, std::move(object));
    add(node, parseBound());
    if (accept(":")) {
      node.kind = Node::Slice;
      add(node, parseBound());
      add(node, accept(":") ? parseBound() : literal(None{}));
    }
    expect("]");
    return node;
  }

  template <typename ParseItem>
  void parseItems(std::string_view closing, ParseItem parseItem) {
    while (!at({closing})) {
      parseItem();
      if (!accept(","))
        break;
    }
    expect(closing);
  }

  void parseArguments(Node &call) {
    expect("(");
    parseItems(")", [&] {
      if (at(Token::Name) && at({"="}, 1)) {
        std::string keyword = take();
        expect("=");
        add(call, wrap(Node::Keyword, parseExpression(), std::move(keyword)));
      } else {
        add(call, parseExpression());
      }
    });
  }

  Node parsePrimary() {
    if (at(Token::Name))
      return parseName();
    if (at(Token::Number))
      return parseNumber();
    if (at(Token::String)) {
      std::string text;
      while (at(Token::String))
        text += take();
      return literal(Value::string(text));
    }

    Node node = leaf(at({"{"}) ? Node::Dict : Node::List);
    if (accept("[")) {
      parseItems("]", [&] { add(node, parseExpression()); });
    } else if (accept("(")) {
      node.kind = Node::Tuple;
      bool isTuple = at({")"});
      parseItems(")", [&] {
        add(node, parseExpression());
        isTuple = isTuple || at({","});
      });
      if (!isTuple)
        return std::move(node.children[0]);
    } else if (accept("{")) {
      parseItems("}", [&] {
        add(node, parseExpression());
        expect(":");
        add(node, parseExpression());
      });
    } else {
      expected("a value");
    }
    return node;
  }

  Node parseName() {
    const std::string name = take();
    if (name == "true" || name == "True" || name == "false" || name == "False")
      return literal(name == "true" || name == "True");
    return name == "none" || name == "None" ? literal(None{}) : leaf(Node::Variable, name);
  }

  Node parseNumber() {
    std::string digits = take();
    std::erase(digits, '_');
    const auto read = [&](auto value) {
      const auto [end, error] =
          std::from_chars(digits.data(), digits.data() + digits.size(), value);
      if (error != std::errc() || end != digits.data() + digits.size())
        refuse("the number ", digits.substr(0, 40), " is not supported");
      return literal(value);
    };
    return digits.find_first_of(".eE") == std::string::npos ? read(int64_t{0}) : read(0.0);
  }

  std::vector<Token> tokens;
  size_t next = 0;
  int nesting = 0;
};

} // namespace

Node parse(std::string_view source) { return Parser(source).parseTemplate(); }

} // namespace ingot::jinja
