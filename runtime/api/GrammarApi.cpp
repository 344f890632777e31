#include "runtime/api/Boundary.h"

using namespace ingot;
using namespace ingot::api;

IngotGrammar *api::makeGrammar(const std::shared_ptr<const Model> &model, const Form &form) {
  model->requireTokenizer();
  return new IngotGrammar{model, model->grammars->compile(form)};
}

IngotStatus ingot_grammar_from_schema(const IngotModel *model, const char *schema,
                                      size_t schema_size, IngotGrammar **grammar) {
  return guarded([&] {
    IngotGrammar *&result = required(grammar, "grammar");
    result = makeGrammar(required(model, "model").shared,
                         schema ? Form::json({schema, schema_size}) : Form::jsonObject());
  });
}

void ingot_grammar_destroy(IngotGrammar *grammar) { delete grammar; }
