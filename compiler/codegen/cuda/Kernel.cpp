#include "compiler/codegen/cuda/Kernel.h"

#include "compiler/codegen/cuda/Instructions.h"
#include "compiler/codegen/cuda/Passes.h"
#include "runtime/include/ingot_abi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

/// As IngotLaunch lists them. The stage's arguments lie before `Details`.
enum Parameter : uint8_t { Rows, Weights, Arena, Cache, RowCount, Details, States, Experts, Runs };

constexpr unsigned SharedSpace = 3;
/// In the reserved start of the arena, after the maxima.
constexpr int64_t CountersOffset = GpuReservedBytes / 2;

template <typename Op>
Val coordinate(Kernel &k, gpu::Dimension dimension) {
  return k.make<arith::IndexCastUIOp>(k.type(I64), k.make<Op>(dimension).value);
}

} // namespace

void Kernel::kernel(StringRef suffix, const Launch &launch, function_ref<void()> body) {
  symbol = name + (suffix.empty() ? "" : "_") + suffix.str();
  current = launch;
  sharedCount = declaredBytes = workspaceBytes = 0;
  SmallVector<Type> types(RowCount, type(Pointer));
  types.append(1 + memory.size(), type(I64));
  types.append(Runs - Details, type(Pointer));
  types.push_back(type(I64));
  builder.setInsertionPointToEnd(&target);
  auto function =
      gpu::GPUFuncOp::create(builder, module.getLoc(), symbol, builder.getFunctionType(types, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  function.setKnownBlockSize(ArrayRef<int32_t>{static_cast<int32_t>(launch.threads), 1, 1});
  // Left to itself, ptxas spills to fit one more block on a multiprocessor.
  function->setAttr("nvvm.minctasm",
                    builder.getI32IntegerAttr(static_cast<int32_t>(launch.residentBlocks)));
  // These may then be read through the read-only cache.
  for (const Parameter constant : {Rows, Weights, Details, Experts}) {
    const size_t number = constant + (constant >= Details ? memory.size() : 0);
    function.setArgAttr(number, LLVM::LLVMDialect::getNoAliasAttrName(), builder.getUnitAttr());
    function.setArgAttr(number, LLVM::LLVMDialect::getReadonlyAttrName(), builder.getUnitAttr());
  }
  parameters = llvm::map_to_vector(function.getArguments(),
                                   [&](Value argument) { return Val(*this, argument); });
  offsets.assign(ArrayRef(parameters).slice(Details, memory.size()));
  parameters.erase(&parameters[Details], &parameters[Details + memory.size()]);
  builder.setInsertionPointToStart(&function.front());
  mayRelease(Release::AtStart);
  if (!launch.startsEarly) {
    awaitInputs();
    mayRelease(Release::AfterLoop);
  }
  body();
  gpu::ReturnOp::create(builder, module.getLoc());
  mostDeclaredBytes = std::max(mostDeclaredBytes, declaredBytes);
  mostSharedBytes = std::max(mostSharedBytes, declaredBytes + workspaceBytes);

  const auto entry = [&](StringRef key, int64_t value) {
    return builder.getNamedAttr(key, builder.getI64IntegerAttr(value));
  };
  launchList.push_back(builder.getDictionaryAttr(
      {builder.getNamedAttr("kernel", builder.getStringAttr(symbol)),
       entry("only_wanted_rows", launch.set == stage::RowSet::Wanted),
       entry("least_rows", launch.leastRows), entry("most_rows", launch.mostRows),
       entry("rows_per_block", launch.rowsPerBlock), entry("blocks_y", launch.blocksY),
       entry("blocks_z", launch.blocksZ), entry("threads", launch.threads),
       entry("flags", launch.flags), entry("shared_bytes", workspaceBytes)}));
}

Val Kernel::thread() { return coordinate<gpu::ThreadIdOp>(*this, gpu::Dimension::x); }
Val Kernel::blockX() { return coordinate<gpu::BlockIdOp>(*this, gpu::Dimension::x); }
Val Kernel::blockY() { return coordinate<gpu::BlockIdOp>(*this, gpu::Dimension::y); }
Val Kernel::blockZ() { return coordinate<gpu::BlockIdOp>(*this, gpu::Dimension::z); }

Val Kernel::rowCount() const { return parameters[RowCount]; }
Val Kernel::runCount() const { return parameters[Runs]; }

Val Kernel::field(Val row, size_t offset) const {
  return (parameters[Rows] + row * sizeof(IngotGpuRow) + offset).load(I32).zeroExtend(I64);
}

Val Kernel::detail(Val number, size_t offset) const {
  return (parameters[Details] + number * sizeof(IngotGpuDetails) + offset).load(I32).to(I64);
}

Range Kernel::run(Val number) const {
  const size_t offset = current.set == stage::RowSet::All ? offsetof(IngotGpuDetails, first)
                                                          : offsetof(IngotGpuDetails, wanted_first);
  return {detail(number, offset), detail(number, offset + sizeof(int32_t))};
}

Val Kernel::token(Val row) const { return field(row, offsetof(IngotGpuRow, token)); }
Val Kernel::position(Val row) const { return field(row, offsetof(IngotGpuRow, position)); }
Val Kernel::wantedRow(Val number) const { return field(number, offsetof(IngotGpuRow, wanted)); }
Val Kernel::lastVisible(Val row) const {
  return detail(row, offsetof(IngotGpuDetails, last_visible));
}
Val Kernel::stateSource(Val row) const {
  return detail(row, offsetof(IngotGpuDetails, state_source));
}
Val Kernel::stateTarget(Val row) const {
  return detail(row, offsetof(IngotGpuDetails, state_target));
}

Val Kernel::offsetOf(Value operand) const {
  return offsets[llvm::find(memory, operand) - memory.begin()];
}

Val Kernel::address(Value operand) const {
  const Parameter base = TypeSwitch<Operation *, Parameter>(operand.getDefiningOp())
                             .Case<stage::BufferOp, stage::InputOp>([](auto) { return Arena; })
                             .Case([](stage::CacheOp) { return Cache; })
                             .Case([](stage::StateOp) { return States; })
                             .Default(Weights);
  return parameters[base] + offsetOf(operand);
}

Val Kernel::expertsAt(Value matrix) const { return parameters[Experts] + offsetOf(matrix); }
Val Kernel::maxima() const { return parameters[Arena]; }

Val Kernel::cachedHead(Value cache, Val row, Val position, Val head) const {
  const Val entry = field(row, offsetof(IngotGpuRow, block_table)) +
                    position / stage::CacheLayout::BlockPositions;
  const Val block = (parameters[Rows] + entry * sizeof(int32_t)).load(I32).zeroExtend(I64);
  return this->row(cache, block) +
         head * stage::CacheLayout(cast<stage::CacheType>(cache.getType())).headBytes;
}

void Kernel::awaitInputs() {
  // Biases and the weights of norms are needed last, when a miss would hold up the whole GPU.
  if (current.startsEarly)
    when((thread() | blockX() | blockY() | blockZ()).equals(0), [&] {
      for (const Value operand : memory)
        if (isa<TensorType>(operand.getType()) &&
            cast<ShapedType>(operand.getType()).getRank() == 1)
          prefetch(*this, address(operand),
                   index(llvm::alignTo(llm::widthOf(operand) * FloatBytes, LoadBytes)));
    });
  awaitEarlierKernels(*this);
  mayRelease(Release::AfterWait);
}

void Kernel::mayRelease(Release place) {
  if (place == static_cast<Release>(tuning().release))
    releaseNextKernel(*this);
}

void Kernel::whenLast(Val counter, const Operand &arrivals, function_ref<void()> body) {
  const Val last = (index(arrivals) - 1).to(I32);
  const Val ticket = shared(sizeof(int32_t));
  barrier();
  when(thread().equals(0), [&] {
    ticket.store(
        countUpTo(*this, parameters[Arena] + CountersOffset + counter * sizeof(int32_t), last));
  });
  barrier();
  when(ticket.load(I32).equals(last), body);
}

/// One of no bytes is the memory that the launch asks for.
Val Kernel::sharedVariable(const std::string &variable, int64_t bytes) {
  auto global =
      dyn_cast_or_null<LLVM::GlobalOp>(SymbolTable::lookupSymbolIn(target.getParentOp(), variable));
  auto atModule = OpBuilder::atBlockBegin(&target);
  if (!global)
    global = LLVM::GlobalOp::create(atModule, module.getLoc(),
                                    LLVM::LLVMArrayType::get(type(I8), bytes), /*isConstant=*/false,
                                    bytes != 0 ? LLVM::Linkage::Internal : LLVM::Linkage::External,
                                    variable, Attribute(), LoadBytes, SharedSpace);
  return make<LLVM::AddrSpaceCastOp>(type(Pointer), make<LLVM::AddressOfOp>(global).value);
}

Val Kernel::shared(int64_t bytes) {
  declaredBytes += static_cast<int64_t>(llvm::alignTo(bytes, LoadBytes));
  return sharedVariable(symbol + "_shared" + std::to_string(sharedCount++), bytes);
}

Val Kernel::workspace(int64_t bytes) {
  workspaceBytes = std::max(workspaceBytes, bytes);
  return sharedVariable("workspace", 0);
}

void Kernel::barrier() { gpu::BarrierOp::create(builder, module.getLoc()); }

Val Kernel::acrossWarp(Val value, Combine combine, int64_t first, int64_t end) {
  if (value.lanes())
    return pack(value.lanes(),
                [&](int64_t i) { return acrossWarp(value[i], combine, first, end); });
  for (int64_t bit = first; bit < end; bit *= 2) {
    auto shuffle =
        gpu::ShuffleOp::create(builder, module.getLoc(), value.value, static_cast<int32_t>(bit),
                               WarpSize, gpu::ShuffleMode::XOR);
    value = combine(value, {*this, shuffle.getShuffleResult()});
  }
  return value;
}

Val Kernel::acrossBlock(Val value, Combine combine) {
  value = acrossWarp(value, combine);
  const int64_t warps = current.threads / WarpSize;
  if (warps == 1)
    return value;
  const int64_t bytes = std::max<int64_t>(value.lanes(), 1) * FloatBytes;
  const Val slots = shared(warps * bytes);
  when(lane().equals(0), [&] { (slots + warp() * bytes).store(value); });
  barrier();
  Val total = slots.load(F32, value.lanes());
  for (int64_t other = 1; other < warps; ++other)
    total = combine(total, (slots + other * bytes).load(F32, value.lanes()));
  return total;
}

Val Kernel::pack(ArrayRef<Val> scalars) {
  Val vector = make<LLVM::PoisonOp>(type(scalars.front().element(), std::ssize(scalars)));
  for (const auto [lane, scalar] : llvm::enumerate(scalars))
    vector = make<LLVM::InsertElementOp>(vector.value, scalar.value, constant(I32, lane).value);
  return vector;
}

/// `prmt` picks four of eight bytes, each by a nibble: once in each half of the table, and then
/// between the two.
Val Kernel::lookUp(Val codes, ArrayRef<int> table) {
  const auto pick = [&](Val low, Val high, Val nibbles) {
    return intrinsic("nvvm.prmt", type(I32), {low, high, nibbles});
  };
  const auto quarter = [&](size_t number) {
    uint32_t word = 0;
    for (size_t i = 0; i < 4; ++i)
      word |= (table[4 * number + i] & 0xffU) << (8 * i);
    return constant(I32, word);
  };
  const Val words = codes.as(I32);
  const auto levelsIn = [&](int64_t lane) {
    const Val pairs = words[lane] | words[lane].shiftRightUnsigned(4);
    const Val nibbles = pick(pairs, pairs, constant(I32, 0x20));
    if (table.size() == 8)
      return pick(quarter(0), quarter(1), nibbles);
    return pick(pick(quarter(0), quarter(1), nibbles & 0x7777),
                pick(quarter(2), quarter(3), nibbles & 0x7777), ((nibbles & 0x8888) >> 1) | 0x3210);
  };
  return pack(llvm::map_to_vector(llvm::seq(words.lanes()), levelsIn)).as(I8);
}

} // namespace ingot::cuda
