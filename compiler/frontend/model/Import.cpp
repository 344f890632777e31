#include "compiler/frontend/model/Import.h"

#include "compiler/frontend/model/ModelBuilder.h"
#include "compiler/frontend/model/Types.h"
#include "dialects/llm/SharedCaches.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;

namespace ingot {
namespace {

static_assert(
    static_cast<int>(Activation::Gelu) == static_cast<int>(llm::Activation::Gelu) &&
    static_cast<int>(Activation::GeluTanh) == static_cast<int>(llm::Activation::GeluTanh) &&
    static_cast<int>(Activation::Sigmoid) == static_cast<int>(llm::Activation::Sigmoid) &&
    static_cast<int>(Activation::Softplus) == static_cast<int>(llm::Activation::Softplus) &&
    static_cast<int>(Activation::SignedRoot) == static_cast<int>(llm::Activation::SignedRoot));
static_assert(limits::MaxTaps == llm::MostTaps && limits::MaxExpertGroups == llm::MostGroups);

mlir::Value unwrap(ModelBuilder::Value value) {
  return mlir::Value::getFromOpaquePointer(value.opaque);
}

std::optional<llm::Role> marked(ModelBuilder::Role role) {
  switch (role) {
  case ModelBuilder::Role::Values:
    return llm::Role::Value;
  case ModelBuilder::Role::Down:
    return llm::Role::Down;
  case ModelBuilder::Role::Router:
    return llm::Role::Router;
  case ModelBuilder::Role::Readout:
    return llm::Role::Readout;
  default:
    return std::nullopt;
  }
}

class IrBuilder final : public ModelBuilder {
public:
  IrBuilder(ModuleOp module, const Model &model, StringRef entry)
      : ModelBuilder(model.config), tensors(model.tensors),
        builder(OpBuilder::atBlockEnd(module.getBody())) {
    const Type integers = RankedTensorType::get({ShapedType::kDynamic}, builder.getI32Type());
    auto step = func::FuncOp::create(builder, module.getLoc(), entry,
                                     builder.getFunctionType({integers, integers, integers}, {}));
    builder.setInsertionPointToStart(step.addEntryBlock());
  }

  void inLayer(int64_t layer, const std::function<void()> &body) override {
    currentLayer = layer;
    body();
    currentLayer.reset();
  }

  int64_t layer() const override { return currentLayer.value_or(0); }
  bool has(std::string_view name) const override { return tensors.contains(scoped(name)); }
  int64_t width(Value value) const override { return llm::widthOf(unwrap(value)); }

  Value input(std::string_view port, int64_t width) override {
    return emit<llm::InputOp>(rows(width), std::string(port), /*limit=*/IntegerAttr());
  }

  Value embedInput(std::string_view table, std::string_view port) override {
    const std::string name(table);
    return lookUp(name, idsAt(port, tensors.at(name)->rows), {});
  }

  Value embedNgrams(std::string_view table) override {
    const std::string name = scoped(table);
    return lookUp(name, idsAt(name + ".ids", tensors.at(name)->rows), llm::Role::Embedding);
  }

  void output(std::string_view port, Value value) override {
    outputs.push_back(unwrap(value));
    ports.push_back(builder.getDictionaryAttr(
        builder.getNamedAttr(llm::PortName, builder.getStringAttr(port))));
  }

  Value vector(std::string_view name) override {
    return {vectorAt(scoped(name)).getAsOpaquePointer()};
  }

  Value embedTokens(std::string_view table) override {
    return lookUp(std::string(table), argument(llm::Tokens), llm::Role::Embedding);
  }
  Value embedPositions() override {
    if (positions.opaque == nullptr) {
      const llvm::SaveAndRestore<std::optional<int64_t>> outside(currentLayer, std::nullopt);
      positions = lookUp("positions", argument(llm::Positions), {});
    }
    return positions;
  }

  Value ropeAngles(std::string_view name, const RopeTable &table) override {
    return angles(name, table, argument(llm::Positions));
  }

  Value portAngles(std::string_view name, const RopeTable &table, std::string_view port) override {
    return angles(name, table, idsAt(port, config.contextLength));
  }

  Value linear(std::string_view name, Value input, Role role) override {
    return multiply(scoped(name), scoped(name), input, marked(role));
  }

  Value route(Value input) override {
    const Mixture &mixture = config.mixture;
    const SigmoidRouting routing = mixture.sigmoid.value_or(SigmoidRouting{.hasBias = false});
    Value scores = multiply(scoped("router"), scoped("router"), input, llm::Role::Router);
    if (mixture.sigmoid)
      scores = activation("router_sigmoid", softcap("router_cap", scores, routing.softcap),
                          Activation::Sigmoid);
    const mlir::Value bias = routing.hasBias ? vectorAt(scoped("choice_bias")) : mlir::Value();
    return emit<llm::RouteOp>(routeType(mixture.chosen, mixture.experts), scoped("route"),
                              unwrap(scores), bias, mixture.normalizes, /*first=*/0,
                              /*held=*/IntegerAttr(), mixture.sigmoid.has_value(),
                              APFloat(routing.epsilon), routing.groups, routing.keptGroups);
  }

  Value linearByHead(std::string_view name, Value input, Role role) override {
    const std::string label = scoped(name);
    const Tensor &weight = *tensors.at(label);
    if (!weight.inputOrder.empty())
      fail("the matrix '", label, "' is quantized with act-order, which is not implemented");
    const int64_t heads = width(input) / weight.columns;
    const Value all =
        emit<llm::RouteAllOp>(routeType(heads, heads), label + ".heads", unwrap(input));
    const mlir::Value taken = inputFor(weight, label, input);
    return emit<llm::LinearOp>(rows(weight.rows), label, taken, matrix(label), unwrap(all),
                               roleAttribute(marked(role)), layerAttribute(),
                               builder.getI64IntegerAttr(heads));
  }

  Value experts(std::string_view name, Value input, Value route, Role role) override {
    const std::string label = scoped(name);
    const Mixture &mixture = config.mixture;
    const Type type = rows(tensors.at(label)->rows / mixture.experts * mixture.chosen);
    const mlir::Value taken = inputFor(*tensors.at(label), label, input);
    const Value product = emit<llm::LinearOp>(type, label, taken, matrix(label), unwrap(route),
                                              roleAttribute(marked(role)), layerAttribute(),
                                              builder.getI64IntegerAttr(mixture.experts));
    if (!tensors.contains(label + ".bias"))
      return product;
    return add(concat(name, ".biased"), product, ofExperts(concat(name, ".bias"), route));
  }

  Value ofExperts(std::string_view name, Value route) override {
    const mlir::Value all = vectorAt(scoped(name));
    const int64_t part = llm::widthOf(all) / config.mixture.experts;
    return emit<llm::ExpertBiasOp>(rows(part * config.mixture.chosen), scoped(name), unwrap(route),
                                   all);
  }

  Value combine(Value results, Value route) override {
    return emit<llm::CombineOp>(rows(width(results) / config.mixture.chosen), scoped("combine"),
                                unwrap(results), unwrap(route));
  }

  Value rmsNorm(std::string_view name, Value input, float epsilon) override {
    return map<llm::RmsNormOp>(name, input, vectorAt(scoped(name)), APFloat(epsilon));
  }

  Value layerNorm(std::string_view name, Value input, float epsilon) override {
    const mlir::Value weight = vectorAt(scoped(name));
    return map<llm::LayerNormOp>(name, input, weight, vectorAt(scoped(name) + ".bias"),
                                 APFloat(epsilon));
  }

  Value rope(std::string_view name, Value input, Value angles, int64_t headDim) override {
    const bool isPartial = width(angles) != headDim;
    return map<llm::RopeOp>(name, input, unwrap(angles),
                            isPartial ? builder.getI64IntegerAttr(headDim) : IntegerAttr());
  }

  Value attention(Value query, Value key, Value value, const Scores &scores) override {
    if (config.isEncoder)
      return uncachedAttention(query, key, value, scores, /*isCausal=*/false);
    return map<llm::AttentionOp>(
        "attention", query, unwrap(key), unwrap(value), argument(llm::Positions),
        unwrap(scores.sinks), unwrap(scores.chosen), headDimOf(scores), scaleOf(scores),
        config.windowOf(layer()),
        scores.softcap != 0 ? builder.getF32FloatAttr(scores.softcap) : FloatAttr(),
        layerAttribute(), config.images && config.bothWaysLayers.contains(layer()));
  }

  Value borrowedAttention(Value query, int64_t lender, float scale) override {
    llm::AttentionOp lent = llm::lenderIn(builder.getBlock()->getParentOp(), lender);
    const int64_t headDim = lent.getHeadDimAttr().getInt();
    const int64_t window = lent.getWindowAttr().getInt();
    return map<llm::BorrowedAttentionOp>(
        "attention", query, argument(llm::Positions), lender, llm::widthOf(lent.getKey()) / headDim,
        headDim, builder.getF32Type(), APFloat(scale), window > 1 ? window - 1 : window);
  }

  Value index(Value query, Value key, int64_t groups, int64_t groupLength) override {
    return emit<llm::IndexOp>(rows(groups + 1), scoped("index"), unwrap(query), unwrap(key),
                              argument(llm::Positions), groupLength);
  }

  Value uncachedAttention(Value query, Value key, Value value, const Scores &scores,
                          bool isCausal) override {
    return emit<llm::UncachedAttentionOp>(
        unwrap(query).getType(), scoped("attention"),
        isCausal ? llm::Mask::Causal : llm::Mask::BothWays, unwrap(query), unwrap(key),
        unwrap(value), argument(llm::Positions), unwrap(scores.bias), headDimOf(scores),
        scaleOf(scores), config.windowOf(layer()));
  }

  Value convolve(std::string_view name, Value input) override {
    return biased(scoped(name), map<llm::ConvolveOp>(name, input, vectorAt(scoped(name)),
                                                     argument(llm::Positions)));
  }

  Value runningMean(std::string_view name, Value input) override {
    return map<llm::RunningMeanOp>(name, input, argument(llm::Positions));
  }

  Value deltaRule(std::string_view name, const DeltaRule &rule) override {
    return emit<llm::DeltaRuleOp>(
        unwrap(rule.value).getType(), scoped(name), unwrap(rule.query), unwrap(rule.key),
        unwrap(rule.value), unwrap(rule.dt), unwrap(rule.beta), vectorAt(scoped(name)),
        argument(llm::Positions), rule.keyDim, rule.isTiled, rule.isAdditive);
  }

  Value activation(std::string_view name, Value input, Activation function) override {
    if (function == Activation::Relu)
      return clamp(name, input, 0, INFINITY);
    if (function == Activation::SquaredRelu) {
      const Value positive = clamp(std::string(name) + ".relu", input, 0, INFINITY);
      return mul(name, positive, positive);
    }
    if (function == Activation::Tanh)
      return softcap(name, input, 1);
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

  Value bias(std::string_view name, Value input) override {
    return map<llm::BiasOp>(name, input, vectorAt(scoped(name)));
  }

  Value gain(std::string_view name, Value input) override {
    return map<llm::GainOp>(name, input, vectorAt(scoped(name)));
  }

  Value slice(std::string_view name, Value input, int64_t first, int64_t width,
              int64_t heads) override {
    return emit<llm::SliceOp>(rows(heads * width), scoped(name), unwrap(input), first, heads);
  }

  Value join(std::string_view name, Value lhs, Value rhs, int64_t heads) override {
    return emit<llm::ConcatOp>(rows(width(lhs) + width(rhs)), scoped(name), unwrap(lhs),
                               unwrap(rhs), heads);
  }

  Value spread(std::string_view name, Value input, int64_t width) override {
    return emit<llm::SpreadOp>(rows(width), scoped(name), unwrap(input));
  }

  Value tile(std::string_view name, Value input, int64_t copies) override {
    return emit<llm::SpreadOp>(rows(copies * width(input)), scoped(name), unwrap(input),
                               /*tiled=*/true);
  }

  Value wantedRows(Value input) override {
    return map<llm::SelectRowsOp>("wanted", input, argument(llm::WantedRows));
  }

  Value head(Value input, std::string_view instead) override {
    const char *usual = tensors.contains("head") ? "head" : "embedding";
    return multiply("head", std::string(tensors.contains(instead) ? instead : usual), input,
                    llm::Role::Head);
  }

  void finish() {
    Operation *end = func::ReturnOp::create(builder, outputs.front().getLoc(), outputs);
    auto entry = cast<func::FuncOp>(end->getParentOp());
    entry.setType(builder.getFunctionType(entry.getArgumentTypes(), end->getOperandTypes()));
    entry.setAllResultAttrs(ports);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*builder.getBlock())))
      if (&op != end && op.use_empty())
        op.erase();
  }

private:
  template <typename Op, typename... Arguments>
  Value emit(Type type, const std::string &label, const Arguments &...arguments) {
    const StringAttr name = builder.getStringAttr(label);
    const Location location = currentLayer ? llm::locationInLayer(name, scoped(""), *currentLayer)
                                           : Location(NameLoc::get(name));
    const mlir::Value result = Op::create(builder, location, type, label, arguments...);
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

  int64_t headDimOf(const Scores &scores) const {
    return scores.headDim != 0 ? scores.headDim : config.headDim;
  }

  APFloat scaleOf(const Scores &scores) const {
    return APFloat(scores.scale.value_or(static_cast<float>(1 / std::sqrt(headDimOf(scores)))));
  }

  llm::RoleAttr roleAttribute(std::optional<llm::Role> role) {
    return role ? llm::RoleAttr::get(builder.getContext(), *role) : llm::RoleAttr();
  }

  IntegerAttr layerAttribute() {
    return currentLayer ? builder.getI64IntegerAttr(*currentLayer) : IntegerAttr();
  }

  Type rows(int64_t width) { return llm::rowsType(width, builder.getF32Type()); }

  Type routeType(int64_t choices, int64_t experts) {
    return llm::rowsType(2 * choices, llm::RouteType::get(builder.getContext(), experts));
  }

  mlir::Value argument(llm::StepArgument which) const {
    return builder.getBlock()->getArgument(which);
  }

  /// The first to ask for a port sets its limit.
  mlir::Value idsAt(std::string_view port, int64_t limit) {
    mlir::Value &ids = idPorts[port];
    if (!ids)
      ids = unwrap(emit<llm::InputOp>(argument(llm::Tokens).getType(), std::string(port),
                                      builder.getI64IntegerAttr(limit)));
    return ids;
  }

  Value angles(std::string_view name, const RopeTable &table, mlir::Value positions) {
    return emit<llm::AnglesOp>(rows(2 * std::ssize(table.frequencies)), scoped(name), positions,
                               ArrayRef(table.frequencies), APFloat(table.amplitude));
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

  mlir::Value vectorAt(const std::string &name) {
    const Type type = RankedTensorType::get({tensors.at(name)->columns}, builder.getF32Type());
    return unwrap(emit<llm::WeightOp>(type, name));
  }

  Value lookUp(const std::string &name, mlir::Value ids, std::optional<llm::Role> role) {
    const Tensor &table = *tensors.at(name);
    if (!table.inputOrder.empty())
      fail("the table '", name, "' is quantized with act-order, which is not implemented");
    const Value row = emit<llm::EmbeddingOp>(rows(table.columns), name, ids, matrix(name),
                                             /*first_id=*/IntegerAttr(), roleAttribute(role));
    if (table.inputScales.empty())
      return row;
    // The rotation is its own inverse, and a rotated row was divided by the scales.
    return scaled(name + ".scaled", table.inputScales,
                  emit<llm::HadamardOp>(rows(table.columns), name + ".rotated", unwrap(row)));
  }

  mlir::Value permuted(const std::string &label, mlir::Value input, ArrayRef<int32_t> order) {
    // Linears that share an input usually share its order too, and then they can be fused.
    for (Operation *user : input.getUsers())
      if (auto permute = dyn_cast<llm::PermuteOp>(user); permute && permute.getOrder() == order)
        return permute;
    return unwrap(emit<llm::PermuteOp>(input.getType(), label + ".order", input, order));
  }

  /// Linears that share an input share its scales and its rotation too, and so can be fused.
  Value scaled(const std::string &label, const std::string &vector, Value input) {
    mlir::Value &scales = weights[vector];
    if (!scales)
      scales = vectorAt(vector);
    for (Operation *user : unwrap(input).getUsers())
      if (auto gain = dyn_cast<llm::GainOp>(user); gain && gain.getGain() == scales)
        return {user->getResult(0).getAsOpaquePointer()};
    return emit<llm::GainOp>(unwrap(input).getType(), label, unwrap(input), scales);
  }

  /// The input as this weight takes it.
  mlir::Value inputFor(const Tensor &weight, const std::string &label, Value input) {
    if (!weight.inputScales.empty())
      input = scaled(label + ".scaled", weight.inputScales, input);
    if (!weight.takesRotatedInput)
      return unwrap(input);
    for (Operation *user : unwrap(input).getUsers())
      if (isa<llm::HadamardOp>(user))
        return user->getResult(0);
    return unwrap(emit<llm::HadamardOp>(unwrap(input).getType(), label + ".input", unwrap(input)));
  }

  Value multiply(const std::string &label, const std::string &tensor, Value input,
                 std::optional<llm::Role> role) {
    const Tensor &weight = *tensors.at(tensor);
    mlir::Value ordered = inputFor(weight, label, input);
    if (!weight.inputOrder.empty())
      ordered = permuted(label, ordered, weight.inputOrder);
    const Value product = emit<llm::LinearOp>(rows(weight.rows), label, ordered, matrix(tensor),
                                              /*route=*/mlir::Value(), roleAttribute(role),
                                              layerAttribute(), /*experts=*/IntegerAttr());
    return biased(label, product);
  }

  Value biased(const std::string &label, Value result) {
    const std::string bias = label + ".bias";
    if (!tensors.contains(bias))
      return result;
    return emit<llm::BiasOp>(unwrap(result).getType(), bias, unwrap(result), vectorAt(bias));
  }

  const decltype(Model::tensors) &tensors;
  OpBuilder builder;
  llvm::StringMap<mlir::Value> weights;
  llvm::StringMap<mlir::Value> idPorts;
  Value positions;
  std::optional<int64_t> currentLayer;
  std::vector<mlir::Value> outputs;
  std::vector<DictionaryAttr> ports;
};

} // namespace

OwningOpRef<ModuleOp> importModel(MLIRContext &context, const Model &model) {
  context.loadDialect<func::FuncDialect, llm::LlmDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  for (const Model::Entry &entry : model.entries) {
    IrBuilder builder(*module, model, entry.name);
    entry.forward(builder);
    builder.finish();
  }
  return module;
}

} // namespace ingot
