#include "compiler/codegen/link/StageTable.h"

#include "compiler/codegen/cpu/Passes.h"
#include "compiler/codegen/cuda/Passes.h"
#include "dialects/stage/Layout.h"
#include "runtime/include/ingot_abi.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace ingot {
namespace {

using llvm::Constant;
using llvm::GlobalVariable;

// The tables below list the fields of these structs in order.
static_assert(sizeof(IngotKernel) == 16 && sizeof(IngotStage) == 160 &&
              sizeof(IngotProgram) == 48 && sizeof(IngotLaunch) == 48 &&
              sizeof(IngotCollective) == 56);

/// Fills in the fields that tell how much work a stage does.
IngotStage workOf(mlir::Operation *op) {
  IngotStage work{};
  if (auto matmul = mlir::dyn_cast<stage::MatmulOp>(op)) {
    for (const mlir::Value matrix : matmul.getWeights()) {
      const stage::PanelLayout layout(matrix.getType());
      work.weight_bytes += layout.panels() * layout.panelBytes();
      work.macs_per_row += layout.rows * layout.columns;
    }
    if (const mlir::Value route = matmul.getRoute()) {
      work.experts = matmul.getExpertsAttr().getInt();
      work.experts_per_row = matmul.getChoices();
      work.route_offset = stage::placementOf(route)->offset;
      work.route_stride = stage::placementOf(route)->stride;
      work.macs_per_row = work.macs_per_row / work.experts * work.experts_per_row;
    } else {
      work.weights_end =
          stage::placementOf(matmul.getWeights().front())->offset + work.weight_bytes;
    }
    work.only_wanted_rows = stage::rowsOf(matmul.getInput()).getSet() == stage::RowSet::Wanted;
  } else if (auto attend = mlir::dyn_cast<stage::AttendOp>(op)) {
    work.macs_per_position = 2 * stage::rowsOf(attend.getQuery()).getWidth();
    work.bytes_per_position = stage::CacheLayout(attend.getCache().getType()).layerBytes /
                              stage::CacheLayout::BlockPositions;
    work.window = attend.getWindow();
    work.only_wanted_rows = stage::rowsOf(attend.getQuery()).getSet() == stage::RowSet::Wanted;
  } else if (auto index = mlir::dyn_cast<stage::IndexOp>(op)) {
    work.macs_per_position = stage::rowsOf(index.getQuery()).getWidth() / index.getGroup();
    work.bytes_per_position = stage::CacheLayout(index.getCache().getType()).layerBytes /
                              stage::CacheLayout::BlockPositions;
  } else if (auto scan = mlir::dyn_cast<stage::ScanOp>(op)) {
    if (auto inner = mlir::dyn_cast<llm::Scan>(scan.getInner())) {
      work.macs_per_row = inner.getMacsPerRow();
      work.state_bytes = inner.getStateSize() * sizeof(float);
    } else if (auto attention = mlir::dyn_cast<llm::UncachedAttentionOp>(scan.getInner())) {
      // On average, a query has as many keys after it as before it.
      const bool isCausal = attention.getMask() == llm::Mask::Causal;
      work.macs_per_position = (isCausal ? 2 : 4) * llm::widthOf(attention);
      work.window = attention.getWindow();
    }
  } else if (stage::isCollective(op)) {
    work.only_wanted_rows = stage::rowsOf(op->getOperand(0)).getSet() == stage::RowSet::Wanted;
  }
  return work;
}

IngotStageKind kindOf(mlir::Operation *op) {
  if (stage::isCollective(op))
    return INGOT_STAGE_COLLECTIVE;
  return op->hasAttr(KernelName) ? INGOT_STAGE_CPU : INGOT_STAGE_GPU;
}

uint32_t poolOf(mlir::Operation *op) {
  for (const mlir::Value operand : stage::memoryOf(op))
    if (auto cache = operand.getDefiningOp<stage::CacheOp>())
      return cache.getPool();
  return 0;
}

bool readsLookups(mlir::Operation *op) {
  const auto bytes = [&](llvm::StringRef name) {
    return op->getParentOp()->getAttrOfType<mlir::IntegerAttr>(name).getInt();
  };
  return llvm::any_of(stage::memoryOf(op), [&](mlir::Value operand) {
    return operand.getDefiningOp<stage::WeightOp>() &&
           stage::placementOf(operand)->offset >=
               bytes(stage::WeightBytes) - bytes(stage::LookupBytes);
  });
}

class TableBuilder {
public:
  TableBuilder(llvm::Module &module, llvm::ArrayRef<CpuTarget> targets)
      : module(module), targets(targets), builder(module.getContext()) {}

  void build(mlir::ModuleOp entries, llvm::ArrayRef<cuda::GpuCode> gpuCode) {
    GlobalVariable *weights = global(builder.getInt64(0), "ingot.weights");
    weights->setSection(WeightsSection);
    const auto images =
        llvm::map_to_vector(gpuCode, [&](const cuda::GpuCode &code) { return text(code.image); });
    Constant *none = recordOrNull({});
    const auto functions = llvm::to_vector(entries.getOps<mlir::func::FuncOp>());
    Constant *next = none;
    for (const mlir::func::FuncOp entry : llvm::reverse(llvm::drop_begin(functions)))
      next = record(program(entry, {none, none, next}));
    defineQuery(
        record(program(functions.front(), {weights, recordOrNull(images), next}), ProgramSymbol));
    defineNote();
  }

private:
  /// The fields of an IngotProgram, of which `rest` are those after its stages.
  llvm::SmallVector<Constant *> program(mlir::func::FuncOp step, llvm::ArrayRef<Constant *> rest) {
    llvm::SmallVector<Constant *> stages;
    for (mlir::Operation &op : step.getOps())
      if (mlir::isa<stage::Stage>(op))
        stages.push_back(describe(&op));
    llvm::SmallVector<Constant *> fields = {builder.getInt32(sizeof(IngotProgram)),
                                            builder.getInt32(stages.size()),
                                            /*identity=*/builder.getInt64(0), record(stages)};
    llvm::append_range(fields, rest);
    return fields;
  }

  GlobalVariable *global(Constant *value, llvm::StringRef name = "") {
    auto *variable = new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                        name.empty() ? GlobalVariable::PrivateLinkage
                                                     : GlobalVariable::ExternalLinkage,
                                        value, name);
    if (!name.empty())
      variable->setVisibility(GlobalVariable::HiddenVisibility);
    variable->setAlignment(llvm::Align(8));
    return variable;
  }

  GlobalVariable *record(llvm::ArrayRef<Constant *> fields, llvm::StringRef name = "") {
    return global(llvm::ConstantStruct::getAnon(module.getContext(), fields), name);
  }

  Constant *recordOrNull(llvm::ArrayRef<Constant *> fields) {
    return fields.empty() ? Constant::getNullValue(builder.getPtrTy()) : record(fields);
  }

  Constant *text(llvm::StringRef value) {
    return global(llvm::ConstantDataArray::getString(module.getContext(), value));
  }

  Constant *kernelsNamed(llvm::StringRef name) {
    Constant *&table = kernels[name];
    if (table)
      return table;
    llvm::SmallVector<Constant *> entries;
    for (const CpuTarget &target : targets)
      for (const char *entry : {"count", "run"})
        entries.push_back(llvm::Function::Create(
            llvm::FunctionType::get(builder.getVoidTy(), false), llvm::Function::ExternalLinkage,
            kernelSymbol(target.name, name, entry), module));
    return table = record(entries);
  }

  Constant *describeLaunch(mlir::DictionaryAttr launch) {
    Constant *&entry = kernels[launch.getAs<mlir::StringAttr>("kernel")];
    const auto field = [&](llvm::StringRef name) {
      return builder.getInt32(launch.getAs<mlir::IntegerAttr>(name).getInt());
    };
    if (!entry)
      entry = record({builder.getInt32(sizeof(IngotLaunch)), field("only_wanted_rows"),
                      text(launch.getAs<mlir::StringAttr>("kernel")), field("least_rows"),
                      field("most_rows"), field("rows_per_block"), field("blocks_y"),
                      field("blocks_z"), field("threads"), field("flags"), field("shared_bytes")});
    return entry;
  }

  Constant *describeCollective(mlir::Operation *op) {
    const stage::Placement input = *stage::placementOf(op->getOperand(0));
    const stage::Placement output = *stage::placementOf(op->getOperand(1));
    const stage::RowsType rows = stage::rowsOf(op->getOperand(1));
    const int64_t valueBytes = rows.getElement().getIntOrFloatBitWidth() / 8;
    auto gather = mlir::dyn_cast<stage::GatherOp>(op);
    llvm::SmallVector<Constant *> cuts;
    if (gather)
      for (const int64_t column : gather.getCuts())
        cuts.push_back(builder.getInt64(column * valueBytes));
    return record({builder.getInt32(sizeof(IngotCollective)),
                   builder.getInt32(gather ? INGOT_COLLECTIVE_GATHER : INGOT_COLLECTIVE_ALL_REDUCE),
                   builder.getInt64(input.offset), builder.getInt64(input.stride),
                   builder.getInt64(output.offset), builder.getInt64(output.stride),
                   builder.getInt64(rows.getWidth() * valueBytes), recordOrNull(cuts)});
  }

  Constant *describe(mlir::Operation *op) {
    const auto offsets =
        llvm::map_to_vector(stage::memoryOf(op), [&](mlir::Value operand) -> Constant * {
          return builder.getInt64(stage::placementOf(operand)->offset);
        });
    const auto ops = op->getAttrOfType<mlir::ArrayAttr>("ops").getAsValueRange<mlir::StringAttr>();
    const IngotStage work = workOf(stage::leaderOf(op));
    llvm::SmallVector<Constant *> launches;
    if (const auto list = op->getAttrOfType<mlir::ArrayAttr>(Launches))
      for (const auto launch : list.getAsRange<mlir::DictionaryAttr>())
        launches.push_back(describeLaunch(launch));
    const auto cpuKernel = op->getAttrOfType<mlir::StringAttr>(KernelName);
    return record({builder.getInt32(sizeof(IngotStage)),
                   builder.getInt32(kindOf(op)),
                   text(llm::labelOf(op)),
                   text(llvm::join(llvm::to_vector(ops), " ")),
                   record(offsets),
                   cpuKernel ? kernelsNamed(cpuKernel) : recordOrNull({}),
                   builder.getInt64(work.weight_bytes),
                   builder.getInt64(work.macs_per_row),
                   builder.getInt64(work.macs_per_position),
                   builder.getInt64(work.bytes_per_position),
                   builder.getInt32(work.window),
                   builder.getInt32(work.only_wanted_rows),
                   recordOrNull(launches),
                   builder.getInt32(launches.size()),
                   builder.getInt32(offsets.size()),
                   stage::isCollective(op) ? describeCollective(op) : recordOrNull({}),
                   builder.getInt32(poolOf(op)),
                   builder.getInt32(readsLookups(op) ? 1 : 0),
                   builder.getInt32(work.experts),
                   builder.getInt32(work.experts_per_row),
                   builder.getInt64(work.route_offset),
                   builder.getInt64(work.route_stride),
                   builder.getInt64(work.state_bytes),
                   builder.getInt64(work.weights_end),
                   text(llm::nameInLayer(op))});
  }

  void defineQuery(Constant *program) {
    auto *query = llvm::Function::Create(
        llvm::FunctionType::get(builder.getPtrTy(), {builder.getInt32Ty()}, /*isVarArg=*/false),
        llvm::Function::ExternalLinkage, INGOT_QUERY_SYMBOL, module);
    query->setVisibility(llvm::Function::ProtectedVisibility);
    builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", query));
    builder.CreateRet(builder.CreateSelect(
        builder.CreateICmpUGE(query->getArg(0), builder.getInt32(INGOT_FORMAT_VERSION)), program,
        Constant::getNullValue(builder.getPtrTy())));
  }

  void defineNote() {
    std::string name = INGOT_NOTE_NAME;
    name.resize(NoteHeaderBytes - 3 * sizeof(uint32_t));
    GlobalVariable *note =
        record({builder.getInt32(sizeof INGOT_NOTE_NAME),
                builder.getInt32(sizeof(IngotModelManifest)), builder.getInt32(INGOT_NOTE_MANIFEST),
                llvm::ConstantDataArray::getString(module.getContext(), name, /*AddNull=*/false),
                Constant::getNullValue(
                    llvm::ArrayType::get(builder.getInt8Ty(), sizeof(IngotModelManifest)))},
               ManifestSymbol);
    note->setSection(".note.ingot");
    note->setAlignment(llvm::Align(4));
  }

  llvm::Module &module;
  llvm::ArrayRef<CpuTarget> targets;
  llvm::IRBuilder<> builder;
  llvm::StringMap<Constant *> kernels;
};

} // namespace

std::unique_ptr<llvm::Module> buildStageTable(mlir::ModuleOp entries,
                                              llvm::ArrayRef<CpuTarget> targets,
                                              llvm::ArrayRef<cuda::GpuCode> gpuCode,
                                              llvm::LLVMContext &context) {
  auto module = std::make_unique<llvm::Module>("stages", context);
  TableBuilder(*module, targets).build(entries, gpuCode);
  return module;
}

} // namespace ingot
