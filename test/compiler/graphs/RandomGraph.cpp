#include "test/compiler/graphs/RandomGraph.h"

#include "compiler/frontend/files/Tensors.h"
#include "compiler/frontend/model/Import.h"
#include "compiler/frontend/model/ModelBuilder.h"
#include "dialects/llm/Llm.h"
#include "runtime/support/Error.h"

#include <numeric>
#include <random>

using namespace mlir;

namespace ingot {
namespace {

constexpr int64_t Vocabulary = 50;
/// Below a chunk of 32, between chunks, and of several heads of 32.
constexpr std::array<int64_t, 6> Widths = {8, 20, 48, 64, 96, 128};
/// A value is a product of at most so many others of size 1, so that it fits in f16.
constexpr int MostFactors = 3;

/// From this one on, graphs have recurrent states.
constexpr uint64_t FirstSeedWithStates = 1'000'000;
/// These also have ports, a second entry, and in one of the two or both, no KV cache.
constexpr uint64_t FirstSeedWithEntries = 2'000'000;
/// These have states but no ports, and much of their attention is sparse.
constexpr uint64_t FirstSeedWithIndexes = 3'000'000;

bool hasEntries(uint64_t seed) {
  return seed >= FirstSeedWithEntries && seed < FirstSeedWithIndexes;
}

class Graph {
public:
  Graph(Checkpoint &checkpoint, uint64_t seed, Value tokens, int entry)
      : checkpoint(checkpoint), random(seed + entry * FirstSeedWithStates),
        hasExperts(seed % 2 == 1), hasStates(seed >= FirstSeedWithStates),
        hasIndexes(seed >= FirstSeedWithIndexes), hasPorts(hasEntries(seed)),
        takesWholeTexts(hasPorts && below(3) != 0),
        builder(OpBuilder::atBlockEnd(tokens.getParentBlock())), values{tokens},
        opCount(entry * 1000) {}

  /// Ops on all rows, and then on the wanted ones. The logits come from the sum of all that no op
  /// reads.
  void build(ModelBuilder &m) {
    for (int64_t count = 4 + below(24); count > 0; --count)
      addOp(/*hasAllRows=*/true);
    for (Value &value : values)
      value = value.use_empty() ? like<llm::SelectRowsOp>(value, value, argument(llm::WantedRows))
                                : Value();
    llvm::erase(values, Value());
    for (int64_t count = below(8); count > 0; --count)
      addOp(/*hasAllRows=*/false);

    Value sum;
    for (const Value value : llvm::filter_to_vector(values, [](Value v) { return v.use_empty(); }))
      sum = sum ? like<llm::AddOp>(sum, sum, fitted(value, llm::widthOf(sum))) : value;
    const Value logits = linear(sum, Vocabulary, llm::RoleAttr::get(context(), llm::Role::Head));
    const Value capped =
        below(3) == 0 ? like<llm::SoftcapOp>(logits, logits, APFloat(3.0F)) : logits;
    m.output(names::Logits, {capped.getAsOpaquePointer()});
    m.output(names::Hidden, {sum.getAsOpaquePointer()});
    if (const Value other = any(); hasPorts && other != sum)
      m.output("other", {other.getAsOpaquePointer()});
  }

private:
  // The standard's distributions differ between libraries, and a seed should name one graph.
  int64_t below(int64_t end) { return static_cast<int64_t>(random() % end); }
  float between(float low, float high) { return low + (high - low) * below(1 << 20) / (1 << 20); }

  int64_t divisorOf(int64_t whole, int64_t multipleOf = 1) {
    while (true)
      if (const int64_t part = 1 + below(whole); whole % part == 0 && part % multipleOf == 0)
        return part;
  }

  /// Mostly a recent one, so that chains grow long.
  Value any() {
    const auto count = std::ssize(values);
    return values[count - 1 - below(below(3) == 0 ? count : std::min<int64_t>(count, 2))];
  }

  Value anyOfWidth(int64_t width) {
    const auto fitting =
        llvm::filter_to_vector(values, [&](Value value) { return llm::widthOf(value) == width; });
    return fitting.empty() || below(4) == 0 ? linear(any(), width)
                                            : fitting[below(std::ssize(fitting))];
  }

  Value fitted(Value value, int64_t width) {
    return llm::widthOf(value) == width ? value : linear(value, width);
  }

  MLIRContext *context() { return builder.getContext(); }
  Value argument(llm::StepArgument which) { return builder.getBlock()->getArgument(which); }
  Type rows(int64_t width) { return llm::rowsType(width, builder.getF32Type()); }

  template <typename Op, typename... Arguments>
  Value emit(Type type, const Arguments &...arguments) {
    const std::string label = concat(Op::getOperationName().drop_front(4).str(), ++opCount);
    Operation *op =
        Op::create(builder, NameLoc::get(builder.getStringAttr(label)), type, label, arguments...);
    int count = 0;
    for (const Value operand : op->getOperands())
      count =
          isa<llm::MulOp>(op) ? count + factorsOf(operand) : std::max(count, factorsOf(operand));
    if (!isa<llm::RmsNormOp, llm::LayerNormOp, llm::SoftcapOp, llm::WeightOp>(op))
      factors[op->getResult(0)] = count;
    return op->getResult(0);
  }

  template <typename Op, typename... Arguments>
  Value like(Value model, const Arguments &...arguments) {
    return emit<Op>(model.getType(), arguments...);
  }

  int factorsOf(Value value) const { return std::max(factors.lookup(value), 1); }

  Value weight(ArrayRef<int64_t> shape, float low, float high) {
    const auto type = RankedTensorType::get(shape, builder.getF32Type());
    std::vector<float> numbers(type.getNumElements());
    std::ranges::generate(numbers, [&] { return between(low, high); });
    const Value result = emit<llm::WeightOp>(type);
    checkpoint.tensors.try_emplace(llm::labelOf(result.getDefiningOp()).str(),
                                   tensorOf(numbers, shape.size() == 2 ? shape.front() : 1));
    return result;
  }

  Value linear(Value input, int64_t width, llm::RoleAttr role = {}) {
    const float size = std::sqrt(3.0F / llm::widthOf(input));
    const Value matrix = weight({width, llm::widthOf(input)}, -size, size);
    return emit<llm::LinearOp>(rows(width), input, matrix, /*route=*/Value(), role, IntegerAttr(),
                               /*experts=*/IntegerAttr());
  }

  Value route(int64_t experts, int64_t chosen) {
    const Type type = llm::rowsType(2 * chosen, llm::RouteType::get(context(), experts));
    if (chosen == experts && below(2) == 0)
      return emit<llm::RouteAllOp>(type, any());
    Value scores = linear(any(), experts, llm::RoleAttr::get(context(), llm::Role::Router));
    const bool isProportional = below(2) == 0;
    Value bias;
    int64_t groups = 1;
    if (isProportional) {
      scores = like<llm::ActivationOp>(scores, llm::Activation::Sigmoid, scores);
      bias = below(3) != 0 ? weight({experts}, -0.5F, 0.5F) : Value();
      groups = divisorOf(experts);
      groups = groups == experts ? 1 : groups;
    }
    const int64_t least = llvm::divideCeilSigned(chosen, experts / groups);
    const int64_t kept = least + below(groups - least + 1);
    return emit<llm::RouteOp>(type, scores, bias, /*normalizes=*/below(2) == 0, /*first=*/0,
                              /*held=*/IntegerAttr(), isProportional, APFloat(0.01F), groups, kept);
  }

  /// One or two linears of the chosen experts, and their sum.
  Value mixture(Value input) {
    const int64_t experts = 1 + below(below(4) == 0 ? 3 : 40);
    const int64_t chosen = 1 + below(std::min<int64_t>(experts, 5));
    const Value route = this->route(experts, chosen);
    int64_t width = llm::widthOf(input);
    for (int64_t count = 1 + below(2); count > 0; --count) {
      const int64_t part = llm::ExpertAlignment * (1 + below(2));
      const float size = std::sqrt(3.0F / width);
      const Value matrix = weight({experts * part, width}, -size, size);
      input = emit<llm::LinearOp>(rows(chosen * part), input, matrix, route, llm::RoleAttr(),
                                  IntegerAttr(), builder.getI64IntegerAttr(experts));
      if (below(2) == 0) {
        const Value bias = weight({experts * part}, -1, 1);
        input = like<llm::AddOp>(input, input, like<llm::ExpertBiasOp>(input, route, bias));
      }
      width = part;
    }
    return emit<llm::CombineOp>(rows(width), input, route);
  }

  Value rope(Value input) {
    const int64_t head = divisorOf(llm::widthOf(input), 2);
    std::vector<float> frequencies(below(2) == 0 ? head / 2 : 1 + below(head / 2));
    std::ranges::generate(frequencies, [&] { return between(0, 1); });
    const Value angles =
        emit<llm::AnglesOp>(rows(2 * std::ssize(frequencies)), argument(llm::Positions),
                            ArrayRef(frequencies), APFloat(between(0.8F, 1.2F)));
    return like<llm::RopeOp>(input, input, angles, builder.getI64IntegerAttr(head));
  }

  Value attention(Value query) {
    const int64_t head = divisorOf(llm::widthOf(query), 2);
    const int64_t keyWidth = divisorOf(llm::widthOf(query), head);
    const auto prepared = [&](Value heads) {
      if (below(2) == 0)
        heads = like<llm::RmsNormOp>(heads, heads, weight({head}, 0.5F, 1.5F), APFloat(1e-3F));
      return below(2) == 0 ? rope(heads) : heads;
    };
    query = prepared(query);
    const Value key = prepared(anyOfWidth(keyWidth));
    const Value value = below(4) == 0 ? key : anyOfWidth(keyWidth);
    const int64_t window = below(2) == 0 ? 0 : 1 + below(40);
    const APFloat scale(1 / std::sqrt(static_cast<float>(head)));
    if (takesWholeTexts) {
      const llm::Mask mask = below(3) == 0 ? llm::Mask::Causal : llm::Mask::BothWays;
      const Value bias = below(2) == 0
                             ? weight({llm::widthOf(query) / head * (2 * below(30) + 1)}, -2, 2)
                             : Value();
      return like<llm::UncachedAttentionOp>(query, mask, query, key, value,
                                            argument(llm::Positions), bias, head, scale, window);
    }
    const FloatAttr cap = below(3) == 0 ? builder.getF32FloatAttr(1.5F) : FloatAttr();
    const Value sinks =
        hasExperts && below(2) == 0 ? weight({llm::widthOf(query) / head}, -2, 2) : Value();
    const Value chosen = hasIndexes && below(4) != 0 ? index() : Value();
    return like<llm::AttentionOp>(query, query, key, value, argument(llm::Positions), sinks, chosen,
                                  head, scale, chosen ? 0 : window, cap, IntegerAttr(), false);
  }

  Value positions(int64_t width) {
    return emit<llm::EmbeddingOp>(rows(width), argument(llm::Positions),
                                  weight({checkpoint.config.contextLength, width}, -1, 1),
                                  IntegerAttr(), llm::RoleAttr());
  }

  /// With one head, half of the groups score 0.
  Value index() {
    const Value query = any();
    const int64_t size = divisorOf(llm::widthOf(query));
    // Equal tokens would otherwise tie, and rounding would choose between them.
    const Value places = positions(size);
    const Value key = like<llm::AddOp>(places, places, anyOfWidth(size));
    const int64_t group = 1 << below(6);
    return emit<llm::IndexOp>(rows(2 + below(20)), query, key, argument(llm::Positions), group);
  }

  Value port(int64_t width) {
    if (below(2) == 0)
      return emit<llm::InputOp>(rows(width), /*limit=*/IntegerAttr());
    const int64_t limit = 2 + below(9);
    const Value ids = like<llm::InputOp>(argument(llm::Tokens), builder.getI64IntegerAttr(limit));
    return emit<llm::EmbeddingOp>(rows(width), ids, weight({limit, width}, -1, 1), IntegerAttr(),
                                  llm::RoleAttr());
  }

  Value recurrence(Value x) {
    const int64_t width = llm::widthOf(x);
    if (hasPorts && below(3) == 0)
      return like<llm::RunningMeanOp>(x, x, argument(llm::Positions));
    if (below(2) == 0)
      return like<llm::ConvolveOp>(x, x, weight({(2 + below(3)) * width}, -0.7F, 0.7F),
                                   argument(llm::Positions));
    const int64_t heads = divisorOf(width);
    const int64_t keyDim = 1 + below(20);
    const int64_t keyWidth = divisorOf(heads) * keyDim;
    // Keys no longer than 1 keep the state from growing.
    Value key = anyOfWidth(keyWidth);
    key = like<llm::RmsNormOp>(
        key, key, weight({keyDim}, 0, 1 / std::sqrt(static_cast<float>(keyDim))), APFloat(1e-3F));
    const Value query = anyOfWidth(keyWidth);
    const Value dt = anyOfWidth(heads);
    const Value beta = like<llm::ActivationOp>(dt, llm::Activation::Sigmoid, anyOfWidth(heads));
    const bool isAdditive = below(2) == 0;
    const Value rates = weight({heads}, -2, 0);
    return like<llm::DeltaRuleOp>(x, query, key, x, dt, beta, rates, argument(llm::Positions),
                                  keyDim, /*tiled=*/below(2) == 0, /*additive=*/isAdditive);
  }

  /// Null if the op that was drawn cannot be used here.
  Value drawOp(Value x, bool hasAllRows) {
    const int64_t width = llm::widthOf(x);
    if (hasPorts && hasAllRows && below(4) == 0)
      return below(2) == 0 || width % 2 != 0 ? port(width) : attention(x);
    if (hasPorts && width % 32 == 0 && below(6) == 0)
      return like<llm::HadamardOp>(x, x);
    if (hasIndexes && below(4) == 0) {
      if (hasAllRows && width % 2 == 0 && below(3) != 0)
        return attention(x);
      return below(2) == 0
                 ? like<llm::ActivationOp>(x, llm::Activation::SignedRoot, x)
                 : emit<llm::SpreadOp>(rows(width), linear(x, divisorOf(width)), /*tiled=*/true);
    }
    if (hasStates && below(3) == 0) {
      if (hasAllRows && below(3) != 0)
        return recurrence(x);
      return below(2) == 0 ? like<llm::GainOp>(x, x, weight({width}, -1.5F, 1.5F))
                           : emit<llm::SpreadOp>(rows(width), linear(x, divisorOf(width)));
    }
    switch (below(hasExperts ? 20 : 17)) {
    case 0:
    case 1:
      return linear(x, Widths.at(below(Widths.size())));
    case 2:
      return like<llm::BiasOp>(x, x, weight({width}, -1, 1));
    case 3:
      return like<llm::ActivationOp>(x, static_cast<llm::Activation>(below(5)), x);
    case 4:
      return like<llm::ScaleOp>(x, x, APFloat(between(-1.5F, 1.5F)));
    case 5:
      return like<llm::SoftcapOp>(x, x, APFloat(between(0.5F, 5)));
    case 6:
    case 7:
      return like<llm::AddOp>(x, x, anyOfWidth(width));
    case 8: {
      const Value other = below(3) == 0 ? x : anyOfWidth(width);
      return factorsOf(x) + factorsOf(other) > MostFactors ? Value()
                                                           : like<llm::MulOp>(x, x, other);
    }
    case 9:
      return like<llm::RmsNormOp>(
          x, x, weight({below(2) == 0 ? width : divisorOf(width)}, 0.5F, 1.5F), APFloat(1e-3F));
    case 10: {
      const Value gain = weight({width}, 0.5F, 1.5F);
      return like<llm::LayerNormOp>(x, x, gain, weight({width}, -1, 1), APFloat(1e-3F));
    }
    case 11: {
      std::vector<int32_t> order(width);
      std::iota(order.begin(), order.end(), 0);
      for (int64_t i = width - 1; i > 0; --i)
        std::swap(order[i], order[below(i + 1)]);
      return like<llm::PermuteOp>(x, x, ArrayRef(order));
    }
    case 12: {
      const int64_t heads = below(2) == 0 ? 1 : divisorOf(width);
      const int64_t part = 1 + below(width / heads);
      if (below(3) == 0)
        return emit<llm::ConcatOp>(rows(width + heads * part), x, anyOfWidth(heads * part), heads);
      return emit<llm::SliceOp>(rows(heads * part), x, below(width / heads - part + 1), heads);
    }
    case 13:
      return hasAllRows && width % 2 == 0 ? rope(x) : Value();
    case 14:
      return hasAllRows ? positions(width) : Value();
    case 17:
      return like<llm::ClampOp>(x, x, APFloat(-0.5F), APFloat(between(0, 1)));
    case 18:
    case 19:
      return mixture(x);
    default:
      return hasAllRows && width % 2 == 0 ? attention(x) : Value();
    }
  }

  void addOp(bool hasAllRows) {
    Value result;
    while (!result)
      result = drawOp(any(), hasAllRows);
    values.push_back(result);
  }

  Checkpoint &checkpoint;
  std::mt19937_64 random;
  /// With them come sinks and clamps.
  bool hasExperts;
  /// With them come gains and spreads.
  bool hasStates;
  /// With them come tiled spreads and signed roots.
  bool hasIndexes;
  bool hasPorts;
  bool takesWholeTexts;
  OpBuilder builder;
  SmallVector<Value> values;
  DenseMap<Value, int> factors;
  /// Labels name the weights, so each entry has its own range.
  int opCount;
};

} // namespace

void makeRandomModel(Checkpoint &checkpoint, uint64_t seed, int64_t contextLength) {
  const int64_t width = Widths.at(seed % Widths.size());
  checkpoint.config = {.dim = width,
                       .ffnDim = width,
                       .layers = 1,
                       .heads = 1,
                       .vocabSize = Vocabulary,
                       .contextLength = contextLength,
                       .normEpsilon = 1e-3F};
  completeConfig(checkpoint.config, "a random model");
  std::vector<float> table(Vocabulary * width);
  for (size_t i = 0; i < table.size(); ++i)
    table[i] = std::sin(static_cast<float>(i * i % 1009));
  checkpoint.tensors["embedding"] = tensorOf(table, Vocabulary);

  // A family's vocabulary has no word for some ops, so all but the first are emitted directly.
  for (int entry = 0; entry < (hasEntries(seed) ? 2 : 1); ++entry) {
    const auto forward = [&checkpoint, seed, entry](ModelBuilder &m) {
      const Value tokens = Value::getFromOpaquePointer(m.embedTokens().opaque);
      Graph(checkpoint, seed, tokens, entry).build(m);
    };
    checkpoint.entries.push_back({entry == 0 ? "main" : "second", forward});
  }
  // The first run makes the weights.
  MLIRContext context(MLIRContext::Threading::DISABLED);
  importModel(context, checkpoint);
}

} // namespace ingot
