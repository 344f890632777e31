#include "compiler/frontend/model/Import.h"

#include "compiler/frontend/model/ModelBuilder.h"
#include "compiler/frontend/model/Types.h"
#include "dialects/llm/Llm.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cmath>

using namespace mlir;

namespace ingot {
namespace {

static_assert(static_cast<int>(Activation::Gelu) == static_cast<int>(llm::Activation::Gelu) &&
              static_cast<int>(Activation::GeluTanh) ==
                  static_cast<int>(llm::Activation::GeluTanh) &&
              static_cast<int>(Activation::Sigmoid) == static_cast<int>(llm::Activation::Sigmoid));
static_assert(limits::MaxTaps == llm::MostTaps);

mlir::Value unwrap(ModelBuilder::Value value) {
  return mlir::Value::getFromOpaquePointer(value.opaque);
}

std::optional<llm::Role> marked(ModelBuilder::Role role) {
  if (role == ModelBuilder::Role::Other)
    return std::nullopt;
  if (role == ModelBuilder::Role::Router)
    return llm::Role::Router;
  return role == ModelBuilder::Role::Values ? llm::Role::Value : llm::Role::Down;
}

class IrBuilder final : public ModelBuilder {
public:
  IrBuilder(ModuleOp module, const Model &model)
      : ModelBuilder(model.config), tensors(model.tensors), builder(module.getBodyRegion()) {
    const Type integers = RankedTensorType::get({ShapedType::kDynamic}, builder.getI32Type());
    auto step = func::FuncOp::create(builder, module.getLoc(), "step",
                                     builder.getFunctionType({integers, integers, integers}, {}));
    builder.setInsertionPointToStart(step.addEntryBlock());
  }

  void forEachLayer(const std::function<void()> &body) override {
    for (int64_t index = 0; index < config.layers; ++index) {
      currentLayer = index;
      body();
    }
    currentLayer.reset();
  }

  int64_t layer() const override { return currentLayer.value_or(0); }
  bool has(std::string_view name) const override { return tensors.contains(scoped(name)); }
  int64_t width(Value value) const override { return llm::widthOf(unwrap(value)); }

  Value embedTokens(std::string_view table) override {
    return lookUp(std::string(table), llm::Tokens, llm::Role::Embedding);
  }
  Value embedPositions() override { return lookUp("positions", llm::Positions, {}); }

  Value ropeAngles(std::string_view name, const RopeTable &table) override {
    return emit<llm::AnglesOp>(rows(2 * std::ssize(table.frequencies)), scoped(name),
                               argument(llm::Positions), ArrayRef(table.frequencies),
                               APFloat(table.amplitude));
  }

  Value linear(std::string_view name, Value input, Role role) override {
    return multiply(scoped(name), scoped(name), input, marked(role));
  }

  Value route(Value input) override {
    const Value scores = multiply(scoped("router"), scoped("router"), input, llm::Role::Router);
    return emit<llm::RouteOp>(rows(2 * config.mixture.chosen), scoped("route"), unwrap(scores),
                              config.mixture.normalizes, /*first=*/0, /*held=*/IntegerAttr());
  }

  Value experts(std::string_view name, Value input, Value route, Role role) override {
    const std::string label = scoped(name);
    const Mixture &mixture = config.mixture;
    const Type type = rows(tensors.at(label)->rows / mixture.experts * mixture.chosen);
    const Value product = emit<llm::LinearOp>(
        type, label, unwrap(input), matrix(label), unwrap(route), roleAttribute(marked(role)),
        layerAttribute(), builder.getI64IntegerAttr(mixture.experts));
    if (!tensors.contains(label + ".bias"))
      return product;
    return add(concat(name, ".biased"), product, ofExperts(concat(name, ".bias"), route));
  }

  Value ofExperts(std::string_view name, Value route) override {
    const mlir::Value all = vector(scoped(name));
    const int64_t part = llm::widthOf(all) / config.mixture.experts;
    return emit<llm::ExpertBiasOp>(rows(part * config.mixture.chosen), scoped(name), unwrap(route),
                                   all);
  }

  Value combine(Value results, Value route) override {
    return emit<llm::CombineOp>(rows(width(results) / config.mixture.chosen), scoped("combine"),
                                unwrap(results), unwrap(route));
  }

  Value rmsNorm(std::string_view name, Value input, float epsilon) override {
    return map<llm::RmsNormOp>(name, input, vector(scoped(name)), APFloat(epsilon));
  }

  Value layerNorm(std::string_view name, Value input) override {
    const mlir::Value weight = vector(scoped(name));
    return map<llm::LayerNormOp>(name, input, weight, vector(scoped(name) + ".bias"),
                                 APFloat(config.normEpsilon));
  }

  Value rope(std::string_view name, Value input, Value angles) override {
    const bool isPartial = width(angles) != headDim();
    return map<llm::RopeOp>(name, input, unwrap(angles),
                            isPartial ? builder.getI64IntegerAttr(headDim()) : IntegerAttr());
  }

  Value attention(Value query, Value key, Value value, const Scores &scores) override {
    const float scale = scores.scale.value_or(static_cast<float>(1 / std::sqrt(headDim())));
    const mlir::Value sinks = has("sinks") ? vector(scoped("sinks")) : mlir::Value();
    return map<llm::AttentionOp>(
        "attention", query, unwrap(key), unwrap(value), argument(llm::Positions), sinks, headDim(),
        APFloat(scale), config.windows.at(layer()),
        scores.softcap != 0 ? builder.getF32FloatAttr(scores.softcap) : FloatAttr(),
        layerAttribute());
  }

  Value convolve(std::string_view name, Value input) override {
    return biased(scoped(name), map<llm::ConvolveOp>(name, input, vector(scoped(name)),
                                                     argument(llm::Positions)));
  }

  Value deltaRule(std::string_view name, const DeltaRule &rule) override {
    return emit<llm::DeltaRuleOp>(unwrap(rule.value).getType(), scoped(name), unwrap(rule.query),
                                  unwrap(rule.key), unwrap(rule.value), unwrap(rule.pace),
                                  unwrap(rule.strength), vector(scoped(name)),
                                  argument(llm::Positions), rule.keyDim, rule.isTiled);
  }

  Value activation(std::string_view name, Value input, Activation function) override {
    return emit<llm::ActivationOp>(unwrap(input).getType(), scoped(name),
                                   static_cast<llm::Activation>(function), unwrap(input));
  }

  Value scale(std::string_view name, Value input, float factor) override {
    return factor == 1 ? input : map<llm::ScaleOp>(name, input, APFloat(factor));
  }

  Value softcap(std::string_view name, Value input, float cap) override {
    return cap == 0 ? input : map<llm::SoftcapOp>(name, input, APFloat(cap));
  }

  Value clamp(std::string_view name, Value input, float low, float high) override {
    return map<llm::ClampOp>(name, input, APFloat(low), APFloat(high));
  }

  Value add(std::string_view name, Value lhs, Value rhs) override {
    return map<llm::AddOp>(name, lhs, unwrap(rhs));
  }

  Value mul(std::string_view name, Value lhs, Value rhs) override {
    return map<llm::MulOp>(name, lhs, unwrap(rhs));
  }

  Value gain(std::string_view name, Value input) override {
    return map<llm::GainOp>(name, input, vector(scoped(name)));
  }

  Value slice(std::string_view name, Value input, int64_t first, int64_t width) override {
    return emit<llm::SliceOp>(rows(width), scoped(name), unwrap(input), first);
  }

  Value spread(std::string_view name, Value input, int64_t width) override {
    return emit<llm::SpreadOp>(rows(width), scoped(name), unwrap(input));
  }

  Value wantedRows(Value input) override {
    return map<llm::SelectRowsOp>("wanted", input, argument(llm::WantedRows));
  }

  Value head(Value input) override {
    return multiply("head", tensors.contains("head") ? "head" : "embedding", input,
                    llm::Role::Head);
  }

  void returnLogits(Value logits) override {
    Operation *end = func::ReturnOp::create(builder, unwrap(logits).getLoc(), unwrap(logits));
    auto step = cast<func::FuncOp>(end->getParentOp());
    step.setType(builder.getFunctionType(step.getArgumentTypes(), unwrap(logits).getType()));
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*builder.getBlock())))
      if (&op != end && op.use_empty())
        op.erase();
  }

private:
  template <typename Op, typename... Arguments>
  Value emit(Type type, const std::string &label, const Arguments &...arguments) {
    const mlir::Value result =
        Op::create(builder, NameLoc::get(builder.getStringAttr(label)), type, label, arguments...);
    return {result.getAsOpaquePointer()};
  }

  /// An op whose result has the type of its first operand.
  template <typename Op, typename... Arguments>
  Value map(std::string_view name, Value input, const Arguments &...arguments) {
    return emit<Op>(unwrap(input).getType(), scoped(name), unwrap(input), arguments...);
  }

  std::string scoped(std::string_view name) const {
    return currentLayer ? concat("layers.", *currentLayer, ".", name) : std::string(name);
  }

  int64_t headDim() const { return config.headDimOf(layer()); }

  llm::RoleAttr roleAttribute(std::optional<llm::Role> role) {
    return role ? llm::RoleAttr::get(builder.getContext(), *role) : llm::RoleAttr();
  }

  IntegerAttr layerAttribute() {
    return currentLayer ? builder.getI64IntegerAttr(*currentLayer) : IntegerAttr();
  }

  Type rows(int64_t width) { return llm::rowsType(width, builder.getF32Type()); }

  mlir::Value argument(llm::StepArgument which) const {
    return builder.getBlock()->getArgument(which);
  }

  mlir::Value matrix(const std::string &name) {
    mlir::Value &weight = weights[name];
    if (!weight) {
      const Tensor &tensor = *tensors.at(name);
      const Type element = elementType(builder.getContext(), tensor.format);
      const Type type = RankedTensorType::get({tensor.rows, tensor.columns}, element);
      weight = unwrap(emit<llm::WeightOp>(type, name, /*carried=*/isa<llm::QuantType>(element)));
    }
    return weight;
  }

  mlir::Value vector(const std::string &name) {
    const Type type = RankedTensorType::get({tensors.at(name)->columns}, builder.getF32Type());
    return unwrap(emit<llm::WeightOp>(type, name));
  }

  Value lookUp(const std::string &name, llm::StepArgument ids, std::optional<llm::Role> role) {
    const Tensor &table = *tensors.at(name);
    if (!table.inputOrder.empty())
      fail("the table '", name, "' is quantized with act-order, which is not implemented");
    return emit<llm::EmbeddingOp>(rows(table.columns), name, argument(ids), matrix(name),
                                  /*first_id=*/IntegerAttr(), roleAttribute(role));
  }

  mlir::Value permuted(const std::string &label, mlir::Value input, ArrayRef<int32_t> order) {
    // Linears that share an input usually share its order too, and then they can be fused.
    for (Operation *user : input.getUsers())
      if (auto permute = dyn_cast<llm::PermuteOp>(user); permute && permute.getOrder() == order)
        return permute;
    return unwrap(emit<llm::PermuteOp>(input.getType(), label + ".order", input, order));
  }

  Value multiply(const std::string &label, const std::string &tensor, Value input,
                 std::optional<llm::Role> role) {
    const Tensor &weight = *tensors.at(tensor);
    const mlir::Value ordered = weight.inputOrder.empty()
                                    ? unwrap(input)
                                    : permuted(label, unwrap(input), weight.inputOrder);
    const Value product = emit<llm::LinearOp>(rows(weight.rows), label, ordered, matrix(tensor),
                                              /*route=*/mlir::Value(), roleAttribute(role),
                                              layerAttribute(), /*experts=*/IntegerAttr());
    return biased(label, product);
  }

  Value biased(const std::string &label, Value result) {
    const std::string bias = label + ".bias";
    if (!tensors.contains(bias))
      return result;
    return emit<llm::BiasOp>(unwrap(result).getType(), bias, unwrap(result), vector(bias));
  }

  const decltype(Model::tensors) &tensors;
  OpBuilder builder;
  llvm::StringMap<mlir::Value> weights;
  std::optional<int64_t> currentLayer;
};

} // namespace

OwningOpRef<ModuleOp> importModel(MLIRContext &context, const Model &model) {
  context.loadDialect<func::FuncDialect, llm::LlmDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  IrBuilder builder(*module, model);
  model.forward(builder);
  return module;
}

} // namespace ingot
