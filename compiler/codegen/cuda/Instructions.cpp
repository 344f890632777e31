#include "compiler/codegen/cuda/Instructions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

constexpr StringLiteral OnlyDependent = "// sm_90: ";

enum Space : uint8_t { Global = 1, Shared = 3 };

Val inSpace(Kernel &k, Val address, Space space) {
  return k.make<LLVM::AddrSpaceCastOp>(LLVM::LLVMPointerType::get(k.module.getContext(), space),
                                       address.value);
}

SmallVector<Value> valuesOf(ArrayRef<Val> operands) {
  return llvm::map_to_vector(operands, [](Val operand) { return operand.value; });
}

Type registersOf(Kernel &k, Element element, int64_t count) {
  return LLVM::LLVMStructType::getLiteral(k.module.getContext(),
                                          SmallVector<Type>(count, k.type(element)));
}

Val toVector(Kernel &k, Val registers, int64_t count) {
  return k.pack(count, [&](int64_t number) {
    return k.make<LLVM::ExtractValueOp>(registers.value, ArrayRef<int64_t>(number));
  });
}

/// `result` may be null. An instruction that clobbers memory stays in its place.
Val instruction(Kernel &k, const Twine &text, StringRef constraints, Type result,
                ArrayRef<Val> operands) {
  auto op = LLVM::InlineAsmOp::create(
      k.builder, k.module.getLoc(), result ? TypeRange(result) : TypeRange(), valuesOf(operands),
      text.str(), constraints, /*has_side_effects=*/!result || constraints.contains("memory"),
      /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
  return result ? Val(k, op->getResult(0)) : Val();
}

void call(Kernel &k, const Twine &intrinsic, ArrayRef<Val> operands = {}) {
  LLVM::CallIntrinsicOp::create(k.builder, k.module.getLoc(),
                                k.builder.getStringAttr("llvm.nvvm." + intrinsic),
                                valuesOf(operands));
}

} // namespace

Val multiplyTiles(Kernel &k, Factor factor, Val upper, Val lower, Val right, Val sums) {
  SmallVector<Val> operands;
  const auto append = [&](Val words, int64_t number) {
    operands.push_back(factor == Factor::Half ? words.slice(number, 1).as(F16) : words[number]);
  };
  for (int64_t word = 0; word < right.lanes(); ++word) {
    append(upper, word);
    append(lower, word);
  }
  for (int64_t word = 0; word < right.lanes(); ++word)
    append(right, word);
  for (int64_t number = 0; number < sums.lanes(); ++number)
    operands.push_back(sums[number]);
  constexpr std::array Names = {"k32.row.col.s8", "k16.row.col.f32.f32", "k16.row.col.bf16",
                                "k8.row.col.tf32"};
  const std::string name =
      right.lanes() == 1 ? "k16.row.col.s8" : Names.at(static_cast<size_t>(factor));
  return toVector(
      k, k.intrinsic("nvvm.mma.m16n8" + name, registersOf(k, sums.element(), 4), operands), 4);
}

Val roundToTf32(Kernel &k, Val values) {
  return k.pack(values.lanes(), [&](int64_t lane) {
    return k.intrinsic("nvvm.f2tf32.rna", k.type(I32), {values[lane]});
  });
}

void copyAsync(Kernel &k, Val target, Val source) {
  call(k, "cp.async.cg.shared.global.16", {inSpace(k, target, Shared), inSpace(k, source, Global)});
}

void commitCopies(Kernel &k) { call(k, "cp.async.commit.group"); }

void awaitCopies(Kernel &k, int64_t pending) {
  call(k, "cp.async.wait.group", {k.constant(I32, pending)});
}

void limitLoads(Kernel &k) { call(k, "bar.warp.sync", {k.constant(I32, -1)}); }

Val ballot(Kernel &k, Val condition) {
  return k.intrinsic("nvvm.vote.ballot.sync", k.type(I32), {k.constant(I32, -1), condition});
}

Val countBits(Kernel &k, Val word) { return k.intrinsic("ctpop", k.type(I32), {word}); }

Val countUpTo(Kernel &k, Val counter, Val last) {
  return instruction(k, "atom.acq_rel.gpu.global.inc.u32 $0, [$1], $2;", "=r,l,r,~{memory}",
                     k.type(I32), {inSpace(k, counter, Global), last});
}

void awaitEarlierKernels(Kernel &k) {
  instruction(k, OnlyDependent + "griddepcontrol.wait;", "~{memory}", nullptr, {});
}

void releaseNextKernel(Kernel &k) {
  instruction(k, OnlyDependent + "griddepcontrol.launch_dependents;", "", nullptr, {});
}

void prefetch(Kernel &k, Val address, Val bytes) {
  instruction(k, OnlyDependent + "cp.async.bulk.prefetch.L2.global [$0], $1;", "l,r", nullptr,
              {inSpace(k, address, Global), bytes.to(I32)});
}

std::string withDependentLaunch(StringRef ptx) {
  std::string text = ".version 8.0\n.target sm_90\n.address_size";
  for (const StringRef piece : llvm::split(ptx.split(".address_size").second, OnlyDependent))
    text += piece;
  return text;
}

} // namespace ingot::cuda
