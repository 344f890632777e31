#include "runtime/grammar/FormRules.h"

#include "runtime/grammar/SchemaRules.h"
#include "runtime/support/Failures.h"

#include <iomanip>

namespace ingot::grammar {
namespace {

class FormRules {
public:
  std::string print(const Form &form) {
    const Rule root = ruleOf(form);
    const std::vector<bool> matchable = rules.findMatchable();
    for (const auto &[rule, name] : schemas)
      if (!matchable[static_cast<size_t>(rule)])
        failAs<InvalidArgument>("no value fits ", name);
    return rules.print(root);
  }

private:
  Rule ruleOf(const Form &form) {
    Sequence parts;
    for (const Form &part : form.parts)
      parts.emplace_back(ruleOf(part));
    switch (form.kind) {
    case Form::Kind::Text:
      return rules.add({Symbol::text(form.bytes)});
    case Form::Kind::Token:
      return token(form.id);
    case Form::Kind::Json:
      return json(form);
    case Form::Kind::Choice: {
      const Rule choice = rules.add();
      for (const Symbol &part : parts)
        rules.allow(choice, {part});
      return choice;
    }
    case Form::Kind::Optional:
      return rules.add({{*parts.at(0).rule, {0, 1}}});
    case Form::Kind::Repeated:
      return rules.add({{*parts.at(0).rule, {}}});
    case Form::Kind::Until:
      return rules.add(
          {rules.shared(concat("TokenTagDispatch(excludes=(", form.id, "))")), token(form.id)});
    case Form::Kind::UntilText:
      return untilText(form.bytes);
    case Form::Kind::OtherCharacter:
      return otherCharacter(form.bytes);
    case Form::Kind::Sequence:
      break;
    }
    return rules.add(std::move(parts));
  }

  Rule token(int32_t id) { return rules.shared(concat("Token(", id, ")")); }

  Rule otherCharacter(std::string_view excluded) {
    std::string codes;
    for (const char character : excluded)
      codes += concat("\\u", std::hex, std::setfill('0'), std::setw(4), int{character});
    return rules.shared("[^" + codes + "]");
  }

  Rule untilText(const std::string &end) {
    if (end.empty())
      return rules.shared("[^]*");
    // A dispatch takes even bytes that are not UTF-8, and so would take markers.
    const Symbol text = Symbol::text(end);
    const std::string excluded = concat(text.ebnf, ", ", Symbol::text(MarkerSign).ebnf);
    return rules.add({rules.shared("TagDispatch(excludes=(" + excluded + "))"), text});
  }

  /// A form repeats a tool's schema for the first call and for later ones.
  Rule json(const Form &form) {
    const auto [known, isNew] = jsonRules.try_emplace({form.bytes, form.isLenient});
    if (isNew) {
      known->second = addSchema(SchemaFile(form), rules, scalars);
      schemas.emplace_back(known->second, form.name);
    }
    return known->second;
  }

  Rules rules;
  ScalarRules scalars{rules};
  std::map<std::pair<std::string_view, bool>, Rule> jsonRules;
  std::vector<std::pair<Rule, std::string>> schemas;
};

} // namespace

std::string ebnfOf(const Form &form) { return FormRules().print(form); }

} // namespace ingot::grammar
