#include "runtime/text/jinja/Template.h"

#include "runtime/text/jinja/Operations.h"

#include <algorithm>
#include <span>
#include <utility>

namespace ingot::jinja {

/// Variables, and the scope around them, which outlives this one.
struct Scope {
  Variables variables;
  const Scope *outer = nullptr;
};

namespace {

class Interpreter {
public:
  explicit Interpreter(Variables variables)
      : scope(std::make_shared<Scope>(std::move(variables))) {}

  MarkedText run(const Node &root) && {
    try {
      return capture(root);
    } catch (const Error &error) {
      fail("line ", line, ": ", error.what());
    }
  }

private:
  enum class Flow : uint8_t { Next, Break, Continue };

  /// Makes a new scope the current one for as long as it lives.
  class InnerScope {
  public:
    explicit InnerScope(Interpreter &interpreter, const Scope *outer = nullptr)
        : current(interpreter.scope), previous(current) {
      current = std::make_shared<Scope>(Variables(), outer != nullptr ? outer : previous.get());
    }
    InnerScope(const InnerScope &) = delete;
    InnerScope &operator=(const InnerScope &) = delete;
    ~InnerScope() { current = std::move(previous); }

  private:
    std::shared_ptr<Scope> &current;
    std::shared_ptr<Scope> previous;
  };

  /// Counts one level of our own recursion for as long as it lives, which bounds the stack.
  struct Level {
    explicit Level(Interpreter &interpreter) : levels(interpreter.levels) {
      if (++levels > limits::MaxTemplateLevels)
        fail("macros, tags and operators are nested more than ", limits::MaxTemplateLevels,
             " levels deep");
    }
    ~Level() { --levels; }
    int &levels;
  };

  /// What `block` prints. Variables that it sets end with it.
  MarkedText capture(const Node &block) {
    MarkedText outer = std::exchange(output, {});
    if (executeInScope(block) != Flow::Next)
      fail("'break' or 'continue' is outside a loop");
    return std::exchange(output, std::move(outer));
  }

  Flow executeInScope(const Node &block) {
    const InnerScope inner(*this);
    return execute(block);
  }

  Flow execute(const Node &node) {
    const Level level(*this);
    budget.spend();
    const std::vector<Node> &children = node.children;
    switch (node.kind) {
    case Node::Block:
      for (const Node &statement : children)
        if (const Flow flow = execute(statement); flow != Flow::Next)
          return flow;
      return Flow::Next;
    case Node::If:
      for (size_t i = 0; i + 1 < children.size(); i += 2)
        if (evaluate(children[i]).truthy())
          return execute(children[i + 1]);
      return execute(children.back());
    case Node::For:
      return executeLoop(node);
    case Node::Set:
      assign(children[0], evaluate(children[1]));
      return Flow::Next;
    case Node::Macro:
      scope->variables[node.name] = Function{node.name, &node, scope};
      return Flow::Next;
    case Node::CallBlock:
      output.append(printed(
          evaluateCall(children[1], {{"caller", Function{"caller", children.data(), scope}}})));
      return Flow::Next;
    case Node::Print:
      output.append(printed(paid(evaluate(children[0]))));
      return Flow::Next;
    default:
      return node.kind == Node::Break ? Flow::Break : Flow::Continue;
    }
  }

  /// The value of `loop` in iteration `index`.
  static Value loopVariable(std::span<const Value> items, int64_t index) {
    const int64_t length = std::ssize(items);
    return std::make_shared<Variables>(
        Variables{{"index", index + 1},
                  {"index0", index},
                  {"revindex", length - index},
                  {"revindex0", length - index - 1},
                  {"first", index == 0},
                  {"last", index + 1 == length},
                  {"length", length},
                  {"depth", int64_t{1}},
                  {"depth0", int64_t{0}},
                  {"previtem", index > 0 ? items[index - 1] : Undefined{"previtem"}},
                  {"nextitem", index + 1 < length ? items[index + 1] : Undefined{"nextitem"}}});
  }

  Flow executeLoop(const Node &loop) {
    const Node &target = loop.children[0];
    std::vector<Value> items;
    for (const Value &item : paidShallowly(evaluate(loop.children[1])).elements()) {
      const InnerScope inner(*this);
      assign(target, item);
      if (evaluate(loop.children[2]).truthy())
        items.push_back(item);
    }

    // Jinja runs the else block unless some iteration reached the end of the body.
    bool completed = false;
    Flow flow = Flow::Next;
    for (int64_t index = 0; index < std::ssize(items) && flow != Flow::Break; ++index) {
      budget.spend(12 * sizeof(Value));
      const InnerScope inner(*this);
      scope->variables["loop"] = loopVariable(items, index);
      assign(target, items[index]);
      flow = execute(loop.children[3]);
      completed = completed || flow == Flow::Next;
    }
    return completed ? Flow::Next : executeInScope(loop.children[4]);
  }

  void assign(const Node &target, const Value &value) {
    budget.spend(target.name.size());
    if (target.kind == Node::Variable) {
      scope->variables[target.name] = value;
    } else if (target.kind == Node::List) {
      const std::vector<Value> parts = paidShallowly(value).elements();
      if (parts.size() != target.children.size())
        fail("cannot unpack ", parts.size(), " values into ", target.children.size(), " names");
      for (size_t i = 0; i < parts.size(); ++i)
        assign(target.children[i], parts[i]);
    } else {
      const Value owner = evaluate(target.children[0]);
      if (!owner.is<Namespace>())
        owner.refuse("setting an attribute");
      if (value.is<Namespace>())
        fail("a namespace inside another value is not supported");
      (*owner.as<Namespace>())[target.name] = value;
    }
  }

  Value lookUp(const std::string &name) {
    for (const Scope *each = scope.get(); each != nullptr; each = each->outer)
      if (const auto found = each->variables.find(name); found != each->variables.end())
        return found->second;
    if (const auto function = findFunction(name))
      return *function;
    // transformers may define these, and leaving one out would silently change the prompt.
    for (const char *token : {"unk_token", "pad_token", "sep_token", "cls_token", "mask_token"})
      if (name == token)
        fail("the variable '", name, "' is not supported");
    return Undefined{name.substr(0, 40)};
  }

  /// Charges for work in proportion to `value`.
  Value paid(Value value) {
    budget.spend(value.weight());
    return value;
  }

  Value paidShallowly(Value value) {
    budget.spend(value.shallowWeight());
    return value;
  }

  /// An entry of a list or a dict is found without a walk.
  Value paidIfString(Value value) {
    return value.isString() ? paid(std::move(value)) : std::move(value);
  }

  Arguments evaluateArguments(const Node &call) {
    // Arguments take twice the stack of an operand, as does the object of a method.
    const Level level(*this);
    Arguments arguments;
    for (const Node &node : std::span(call.children).subspan(1)) {
      if (node.kind == Node::Keyword)
        arguments.keywords.emplace_back(node.name, evaluate(node.children[0]));
      else
        arguments.positional.push_back(evaluate(node));
    }
    return arguments;
  }

  Arguments paidArguments(const Node &call) {
    Arguments arguments = evaluateArguments(call);
    budget.spend(arguments.weight());
    return arguments;
  }

  MarkedText callMacro(const Function &function, const Arguments &arguments, Variables preset) {
    const Node &macro = *function.macro;
    if (++macroDepth > limits::MaxTemplateDepth)
      fail("calls of macros are nested more than ", limits::MaxTemplateDepth, " deep");
    const std::span parameters(macro.children.data(), macro.children.size() - 1);
    if (arguments.positional.size() > parameters.size())
      fail("the macro '", macro.name, "' takes at most ", parameters.size(), " arguments");
    const std::shared_ptr<const Scope> home = function.scope.lock();
    if (!home)
      fail("a call of the macro '", macro.name, "' after the end of its block is not supported");

    const InnerScope inner(*this, home.get());
    scope->variables = std::move(preset);
    Variables keywords(arguments.keywords.begin(), arguments.keywords.end());
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Node &parameter = parameters[i];
      Value value;
      if (i < arguments.positional.size())
        value = arguments.positional[i];
      else if (const auto given = keywords.extract(parameter.name))
        value = given.mapped();
      else
        value = evaluate(parameter.children[0]);
      budget.spend(parameter.name.size());
      scope->variables[parameter.name] = std::move(value);
    }
    if (!keywords.empty())
      fail("the macro '", macro.name, "' takes no argument '", keywords.begin()->first, "'");
    MarkedText text = capture(macro.children.back());
    --macroDepth;
    return text;
  }

  /// A macro starts with the variables `preset`.
  Value evaluateCall(const Node &call, Variables preset = {}) {
    const Node &callee = call.children[0];
    if (callee.kind == Node::Attribute) {
      const Level level(*this);
      const Value object = evaluate(callee.children[0]);
      const Arguments arguments = paidArguments(call);
      if (callee.name == "get")
        return callMethod(callee.name, object, arguments);
      return paid(callMethod(callee.name, paid(object), arguments));
    }
    const Value value = evaluate(callee);
    if (!value.is<Function>())
      fail("the function '", callee.name, "' is not supported");
    const auto &function = value.as<Function>();
    if (function.macro != nullptr)
      return paid(callMacro(function, evaluateArguments(call), std::move(preset)));
    return paid(callFunction(function, paidArguments(call)));
  }

  Value evaluateFilter(const Node &filter) {
    const Value subject = evaluate(filter.children[0]);
    const Arguments arguments = paidArguments(filter);
    return applyFilter(filter.name, subject, arguments, budget);
  }

  bool evaluateComparisons(const Node &chain) {
    Value left = evaluate(chain.children[0]);
    for (const Node &step : std::span(chain.children).subspan(1)) {
      Value right = evaluate(step.children[0]);
      // A comparison ends with the smaller operand. A search walks all but a dict.
      if (step.name.ends_with("in"))
        budget.spend(left.weight() +
                     (right.collection(Collection::Dict) != nullptr ? 0 : right.weight()));
      else
        budget.spend(std::min(left.weight(), right.weight()));
      if (!applyOperator(step.name, left, right).truthy())
        return false;
      left = std::move(right);
    }
    return true;
  }

  std::vector<Value> evaluateChildren(const Node &node) {
    std::vector<Value> values;
    values.reserve(node.children.size());
    for (const Node &child : node.children)
      values.push_back(evaluate(child));
    line = node.line;
    return values;
  }

  /// For the kinds of expression that always need all their operands.
  Value combine(const Node &node, std::vector<Value> operands) {
    switch (node.kind) {
    case Node::List:
      return Value::list(std::move(operands));
    case Node::Tuple:
      return Value::list(std::move(operands), Collection::Tuple);
    case Node::Dict: {
      std::vector<std::pair<Value, Value>> entries;
      for (size_t i = 0; i < operands.size(); i += 2)
        entries.emplace_back(paid(operands[i]), operands[i + 1]);
      return Value::dict(entries);
    }
    case Node::Attribute:
      return attribute(operands[0], node.literal);
    case Node::Index:
      return subscript(paidIfString(operands[0]), paid(operands[1]));
    case Node::Slice: {
      const bool isOnePiece = operands[0].isString() && operands[3].is<None>();
      return slice(isOnePiece ? paid(operands[0]) : paidShallowly(operands[0]), operands[1],
                   operands[2], operands[3]);
    }
    case Node::Not:
      return !operands[0].truthy();
    default: {
      // The items of a list are shared, and not copied.
      const Value result = applyOperator(node.name, paidIfString(operands[0]), operands[1]);
      return result.isString() ? paid(result) : paidShallowly(result);
    }
    }
  }

  Value evaluate(const Node &node) {
    const Level level(*this);
    line = node.line;
    budget.spend(node.name.size());
    const std::vector<Node> &children = node.children;
    switch (node.kind) {
    case Node::Literal:
      return node.literal;
    case Node::Variable:
      return lookUp(node.name);
    case Node::Block:
      return capture(node);
    case Node::Call:
      return evaluateCall(node);
    case Node::Filter:
      return evaluateFilter(node);
    case Node::Test: {
      const Value subject = evaluate(children[0]);
      return applyTest(node.name, children.size() > 1 ? paid(subject) : subject,
                       paidArguments(node));
    }
    case Node::Comparisons:
      return evaluateComparisons(node);
    case Node::And:
    case Node::Or: {
      Value left = evaluate(children[0]);
      return left.truthy() == (node.kind == Node::Or) ? left : evaluate(children[1]);
    }
    case Node::Conditional:
      return evaluate(children[evaluate(children[0]).truthy() ? 1 : 2]);
    default:
      return combine(node, evaluateChildren(node));
    }
  }

  std::shared_ptr<Scope> scope;
  MarkedText output;
  Budget budget;
  int line = 1;
  int macroDepth = 0;
  int levels = 0;
};

} // namespace

Template::Template(std::string_view source) {
  if (source.size() > limits::MaxTemplateBytes)
    fail("it is longer than the limit of ", limits::MaxTemplateBytes >> 20, " MiB");
  root = parse(source);
}

MarkedText Template::render(Variables variables) const {
  return Interpreter(std::move(variables)).run(root);
}

} // namespace ingot::jinja
