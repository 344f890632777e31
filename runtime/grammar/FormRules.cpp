#include "runtime/grammar/FormRules.h"

#include "runtime/grammar/SchemaRules.h"
#include "runtime/support/Failures.h"
#include "runtime/support/Text.h"

#include <iomanip>

namespace ingot::grammar {
namespace {

class FormRules {
public:
  Ebnf print(const Form &form) {
    const Rule root = rules.add(symbolsOf(form));
    const std::vector<bool> matchable = rules.findMatchable();
    for (const auto &[rule, name] : schemas)
      if (!matchable[static_cast<size_t>(rule)])
        failAs<InvalidArgument>("no value fits ", name);
    return {rules.print(root), strings.countsCharacters()};
  }

private:
  /// Texts and sequences get no rules of their own, so that a choice of many tools is cheap.
  Sequence symbolsOf(const Form &form) {
    switch (form.kind) {
    case Form::Kind::Text:
      return {Symbol::text(form.bytes)};
    case Form::Kind::Token:
      return {rules.token(form.ids.at(0))};
    case Form::Kind::Json:
      return {json(form)};
    case Form::Kind::Choice: {
      const Rule choice = rules.add();
      for (const Form &part : form.parts)
        rules.allow(choice, symbolsOf(part));
      return {choice};
    }
    case Form::Kind::Optional:
      return {{rules.add(symbolsOf(form.parts.at(0))), {0, 1}}};
    case Form::Kind::Repeated:
      return {{rules.add(symbolsOf(form.parts.at(0))), {}}};
    case Form::Kind::Tokens:
      return {rules.shared("TokenTagDispatch(excludes=(" + listed(form.ids) + "))")};
    case Form::Kind::FreeText:
      return {rules.textWithout(form.barred)};
    case Form::Kind::OtherCharacter:
      return {otherCharacter(form.bytes)};
    case Form::Kind::Sequence:
      break;
    }
    Sequence symbols;
    for (const Form &part : form.parts)
      std::ranges::move(symbolsOf(part), std::back_inserter(symbols));
    return symbols;
  }

  Rule otherCharacter(std::string_view excluded) {
    std::string codes;
    for (const char character : excluded)
      codes += concat("\\u", std::hex, std::setfill('0'), std::setw(4), int{character});
    return rules.shared("[^" + codes + "]");
  }

  /// A form repeats a tool's schema for the first call and for later ones. All its tools have
  /// the same notation.
  Rule json(const Form &form) {
    const auto [known, isNew] =
        jsonRules.try_emplace({form.bytes, form.isLenient, form.notation.has_value()});
    if (isNew) {
      known->second = addSchema(SchemaFile(form), form.notation, rules, numbers, strings);
      schemas.emplace_back(known->second, form.name);
    }
    return known->second;
  }

  Rules rules;
  NumberRules numbers{rules};
  StringRules strings{rules};
  std::map<std::tuple<std::string_view, bool, bool>, Rule> jsonRules;
  std::vector<std::pair<Rule, std::string>> schemas;
};

} // namespace

Ebnf ebnfOf(const Form &form) { return FormRules().print(form); }

} // namespace ingot::grammar
