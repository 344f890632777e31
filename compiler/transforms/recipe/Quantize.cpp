#include "compiler/frontend/model/Types.h"
#include "compiler/transforms/recipe/Passes.h"
#include "compiler/transforms/recipe/Rewrite.h"
#include "runtime/support/Error.h"

#include <set>

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_QUANTIZEPASS
#include "compiler/transforms/recipe/Passes.h.inc"

namespace {

using namespace recipe;

bool isPermuted(Value input) {
  if (auto narrowed = input.getDefiningOp<llm::CastOp>())
    input = narrowed.getInput();
  return unpermuted(input) != input;
}

void rewireInput(llm::LinearOp linear, bool dropOrder, bool int8) {
  Value input = linear.getInput();
  const Type element = int8 ? llm::Q8Type::get(linear.getContext(), llm::Q8Type::BlockLength)
                            : llm::elementOf(input);
  if (auto narrowed = input.getDefiningOp<llm::CastOp>())
    input = narrowed.getInput();
  if (llm::elementOf(input).isF32())
    readRounded(linear.getInputMutable(), dropOrder ? unpermuted(input) : input, element);
}

void applyQuantization(func::FuncOp function, const Policy &policy) {
  Weights weights(function);
  std::set<std::string> remarks;
  const auto retype = [&](OpOperand &matrix, const QuantFormat &format, bool isScattered) {
    // Codes that have the type already are kept, so that a tied matrix stays one.
    if (isScattered || formatOf(llm::elementOf(matrix.get())) != WeightFormat(format))
      weights.retype(matrix, format);
    if (const unsigned held = llm::heldBitsOf(cast<llm::QuantType>(llm::elementOf(matrix.get())));
        held != format.bits)
      remarks.insert(concat(format.bits, "-bit weights are held in ", held, " bits each, so ", held,
                            "-bit weights would be as small and as fast, and more exact"));
  };

  for (llm::EmbeddingOp lookup : function.getOps<llm::EmbeddingOp>())
    if (const auto format = policy.typesOf(nameOf(lookup)).quantized;
        format && lookup.getTable().getDefiningOp<llm::WeightOp>())
      retype(lookup.getTableMutable(), *format, /*isScattered=*/false);

  for (llm::LinearOp linear : function.getOps<llm::LinearOp>()) {
    auto weight = linear.getWeight().getDefiningOp<llm::WeightOp>();
    if (!weight || isa<llm::Q8Type>(llm::elementOf(linear.getInput())))
      continue;
    const OpTypes types = policy.typesOf(nameOf(linear));
    if (types.quantized)
      retype(linear.getWeightMutable(), *types.quantized, isPermuted(linear.getInput()));
    const auto element = dyn_cast<llm::QuantType>(llm::elementOf(linear.getWeight()));
    if (!element)
      continue;
    const bool wantsInt8 = types.activations == Activations::Int8;
    const bool int8 = wantsInt8 && llm::takesInt8Activations(element);
    if (int8)
      remarks.insert("quantized linears take int8 activations; \"activations\": \"float\" in the "
                     "recipe is more exact and slower");
    else if (wantsInt8)
      remarks.insert(concat("groups of ", element.getGroup(),
                            " take float activations, which is slower; int8 activations need a "
                            "group size that is a multiple of 16"));
    rewireInput(linear, /*dropOrder=*/types.quantized && weight.getCarried(), int8);
  }
  eraseUnused(function);

  // Through the location, since a remark on the op would print the whole function after it.
  for (const std::string &remark : remarks)
    emitRemark(function.getLoc(), remark);
}

struct Quantize : impl::QuantizePassBase<Quantize> {
  using QuantizePassBase::QuantizePassBase;

  void runOnOperation() override {
    if (failed(withPolicy(getOperation(), recipe, [&](const Policy &policy) {
          for (func::FuncOp entry : getOperation().getOps<func::FuncOp>())
            if (entry.getBody().hasOneBlock())
              applyQuantization(entry, policy);
        })))
      signalPassFailure();
  }
};

} // namespace

void addQuantizePass(OpPassManager &passes, const Recipe &recipe) {
  passes.addPass(createQuantizePass({.recipe = toJson(recipe)}));
}

} // namespace ingot
