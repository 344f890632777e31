#include "compiler/export/Export.h"

#include "compiler/codegen/cpu/Passes.h"
#include "compiler/codegen/cuda/Ptx.h"
#include "compiler/codegen/link/SharedObject.h"
#include "compiler/codegen/link/StageTable.h"
#include "compiler/export/Describe.h"
#include "compiler/export/Pack.h"
#include "compiler/export/Pieces.h"
#include "compiler/export/Pipeline.h"
#include "compiler/format/Digests.h"
#include "compiler/frontend/model/Types.h"
#include "compiler/frontend/model/Widening.h"
#include "dialects/stage/Layout.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/ShardPath.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

#include <deque>

using namespace mlir;

namespace ingot {
namespace {

template <typename Number>
std::string_view bytesOf(const std::vector<Number> &numbers) {
  return {reinterpret_cast<const char *>(numbers.data()), numbers.size() * sizeof(Number)};
}

uint64_t integerOf(Operation *op, StringRef attribute) {
  return op->getAttrOfType<IntegerAttr>(attribute).getInt();
}

/// What the IR decides of the manifest. The kernels must not have been lowered yet.
IngotManifest manifestOf(const Pipeline &pipeline, const ExportOptions &options) {
  func::FuncOp step = pipeline.step();
  const Value logits = step.front().getTerminator()->getOperand(0);
  IngotManifest manifest{.size = sizeof(IngotManifest),
                         .format_version = INGOT_FORMAT_VERSION,
                         .vocab_size = static_cast<uint32_t>(stage::rowsOf(logits).getWidth()),
                         .context_length = static_cast<uint32_t>(options.contextLength),
                         .max_rows = stage::MaxRows,
                         .logits_type = static_cast<uint32_t>(
                             std::get<FloatType>(formatOf(stage::rowsOf(logits).getElement()))),
                         .kv_block_positions = stage::CacheLayout::BlockPositions,
                         .kv_block_bytes = integerOf(step, stage::CacheBlockBytes),
                         .arena_bytes = integerOf(step, stage::ArenaBytes),
                         .logits_offset = static_cast<uint64_t>(stage::placementOf(logits)->offset),
                         .logits_stride = static_cast<uint64_t>(stage::placementOf(logits)->stride),
                         .lookup_bytes = integerOf(step, stage::LookupBytes)};
  if (Operation *exit = step.front().getTerminator(); exit->getNumOperands() > 1) {
    const Value hidden = exit->getOperand(1);
    manifest.hidden_offset = stage::placementOf(hidden)->offset;
    manifest.hidden_stride = stage::placementOf(hidden)->stride;
    manifest.hidden_size = stage::rowsOf(hidden).getWidth();
  }
  if (options.gpu)
    return manifest;
  for (const CpuTarget &target : options.targets)
    manifest.scratch_bytes =
        std::max(manifest.scratch_bytes, integerOf(pipeline.kernels(target), ScratchBytes));
  return manifest;
}

std::vector<IngotPool> poolsOf(func::FuncOp step) {
  std::vector<IngotPool> pools;
  for (const int64_t window :
       step->getAttrOfType<DenseI64ArrayAttr>(stage::PoolWindows).asArrayRef())
    pools.push_back({.size = sizeof(IngotPool),
                     .kind = window == 0 ? INGOT_POOL_FULL : INGOT_POOL_SLIDING,
                     .window = static_cast<uint32_t>(window)});
  return pools;
}

std::vector<cuda::GpuCode> compileForGpu(const Pipeline &pipeline, const ExportOptions &options) {
  if (!options.gpu)
    return {};
  llvm::LLVMContext context;
  return cuda::assemble(cuda::generatePtx(*cuda::lowerToLlvm(pipeline.module(), context)),
                        *options.gpu, options.notify);
}

SharedObject link(const Pipeline &pipeline, ArrayRef<CpuTarget> targets,
                  ArrayRef<cuda::GpuCode> gpuCode) {
  llvm::LLVMContext context;
  std::vector<std::string> objects;
  const auto compile = [&](std::unique_ptr<llvm::Module> module, const CpuTarget &target) {
    optimize(*module, target);
    objects.push_back(generateCode(*module, target, CodeForm::Object));
  };
  if (gpuCode.empty())
    for (const CpuTarget &target : targets)
      compile(lowerToLlvm(pipeline.kernels(target), context), target);
  compile(buildStageTable(pipeline.step(), targets, gpuCode, context), targets.back());
  return SharedObject(objects);
}

Description writeWeights(func::FuncOp step, const Checkpoint &checkpoint, const OutputFile &file,
                         uint64_t base, bool omitsTensors) {
  Description description = describeStep(step);
  std::vector<std::vector<uint64_t>> panelDigests(description.tensors.size());
  std::vector<Piece> pieces;
  for (auto [weight, entry, digests] :
       llvm::zip_equal(step.getOps<stage::WeightOp>(), description.tensors, panelDigests)) {
    digests.resize(omitsTensors ? 0 : entry.panels);
    for (uint64_t number = 0; number < digests.size(); ++number)
      pieces.push_back(
          {entry.offset + number * entry.stride, entry.panelBytes,
           [&checkpoint, &entry, &digests, number, type = weight.getType()](char *panel) {
             packPanel(*checkpoint.tensors.at(entry.name), entry, type, number, panel);
             digests[number] = digestOf({panel, entry.panelBytes});
           }});
  }
  for (stage::ConstantOp constant : step.getOps<stage::ConstantOp>()) {
    const ArrayRef<char> bytes = cast<DenseArrayAttr>(constant.getValues()).getRawData();
    pieces.push_back({static_cast<uint64_t>(stage::placementOf(constant)->offset), bytes.size(),
                      [bytes](char *target) { llvm::copy(bytes, target); }});
  }
  writePieces(std::move(pieces), file, base);
  for (auto [entry, digests] : llvm::zip_equal(description.tensors, panelDigests))
    entry.digest = digestOfPanels(digests);
  return description;
}

std::string listVariants(const auto &targets) {
  std::string lines;
  for (const auto &target : targets)
    lines += target.name + ":" + llvm::join(target.features, ",") + "\n";
  return lines;
}

/// The start of a file, which is written last.
struct Head {
  SharedObject image;
  IngotManifest manifest;
};

/// Writes all of one rank's file but its head.
Head writeBody(const Checkpoint &checkpoint, const ExportOptions &options, uint32_t rank,
               const OutputFile &file) {
  const Pipeline pipeline(checkpoint, options, Form::Vector, rank);
  IngotManifest manifest = manifestOf(pipeline, options);
  const std::vector<cuda::GpuCode> gpuCode = compileForGpu(pipeline, options);
  SharedObject image = link(pipeline, options.targets, gpuCode);
  manifest.weights = {.offset = image.weightsOffset(),
                      .size = integerOf(pipeline.step(), stage::WeightBytes)};

  // Reading a hole back for the checksum takes room on a tmpfs, and raises SIGBUS if there is none.
  file.write(0, std::string(manifest.weights.offset, '\0'));
  Description description = writeWeights(pipeline.step(), checkpoint, file, manifest.weights.offset,
                                         options.omitsTensors);
  if (const auto notice = describeWidening(description.tensors, checkpoint); notice && rank == 0)
    options.notify(*notice);
  description.family = checkpoint.config.family;
  description.recipe = toJson(options.recipe);

  const uint64_t trailerOffset = manifest.weights.offset + manifest.weights.size;
  std::string trailer;
  const auto append = [&](std::string_view bytes) {
    trailer.resize(llvm::alignTo(trailer.size(), INGOT_ALIGNMENT));
    trailer += bytes;
    return IngotExtent{.offset = trailerOffset + trailer.size() - bytes.size(),
                       .size = bytes.size()};
  };
  manifest.variants = append(options.gpu ? listVariants(gpuCode) : listVariants(options.targets));
  manifest.pools = append(bytesOf(poolsOf(pipeline.step())));
  manifest.tokenizer = append(checkpoint.tokenizer);
  manifest.chat_template = append(checkpoint.chatTemplate);
  manifest.stop_ids = append(bytesOf(checkpoint.stopIds));
  manifest.sampling = append(checkpoint.sampling);
  manifest.pooling = checkpoint.embedding.pooling;
  manifest.normalizes = checkpoint.embedding.normalizes;
  manifest.lacks_head = checkpoint.embedding.lacksHead;
  manifest.embedding_prefix = append(checkpoint.embedding.prefix);
  manifest.embedding_suffix = append(bytesOf(checkpoint.embedding.suffix));
  manifest.description = append(serialize(description));
  manifest.checksum = append(std::string(sizeof(uint64_t), '\0'));
  manifest.file_size = trailerOffset + trailer.size();
  // The description holds the digests of the weights.
  manifest.identity = digestOf(image.bytes() + trailer);
  file.write(trailerOffset, trailer);
  return {std::move(image), manifest};
}

std::string emitRank(const Checkpoint &checkpoint, const ExportOptions &options, Form form,
                     uint32_t rank) {
  const Pipeline pipeline(checkpoint, options, form, rank);
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (form <= Form::Vector) {
    stream << pipeline.module() << "\n";
    return text;
  }
  if (options.gpu) {
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> module = cuda::lowerToLlvm(pipeline.module(), context);
    if (form == Form::Asm)
      return cuda::generatePtx(*module);
    stream << *module;
    return text;
  }
  for (const CpuTarget &target : options.targets) {
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> module = lowerToLlvm(pipeline.kernels(target), context);
    optimize(*module, target);
    if (form == Form::Llvm)
      stream << *module;
    else
      stream << generateCode(*module, target, CodeForm::Assembly);
  }
  return text;
}

} // namespace

void exportModel(const Checkpoint &checkpoint, const ExportOptions &options,
                 const std::filesystem::path &output) {
  std::deque<OutputFile> files;
  std::vector<Head> heads;
  std::vector<uint64_t> identities;
  for (uint32_t rank = 0; rank < options.ranks; ++rank) {
    const OutputFile &file = files.emplace_back(shardPath(output, rank), OutputFile::Code);
    heads.push_back(writeBody(checkpoint, options, rank, file));
    identities.push_back(heads.back().manifest.identity);
  }
  // Last, so that what a killed export leaves behind is not even an ELF file.
  for (uint32_t rank = 0; rank < options.ranks; ++rank) {
    auto &[image, manifest] = heads[rank];
    if (options.ranks > 1) {
      manifest.rank = rank;
      manifest.ranks = options.ranks;
      manifest.group_identity = digestOf(bytesOf(identities));
    }
    image.complete(manifest);
    files[rank].write(0, image.bytes());
    const uint64_t checksum =
        digestOf(files[rank].read().bytes().substr(0, manifest.checksum.offset));
    files[rank].write(manifest.checksum.offset, bytesOf(std::vector{checksum}));
  }
  for (OutputFile &file : files)
    file.commit();
}

std::string emitModel(const Checkpoint &checkpoint, const ExportOptions &options, Form form) {
  std::string text;
  for (uint32_t rank = 0; rank < (form < Form::Shard ? 1 : options.ranks); ++rank)
    text += emitRank(checkpoint, options, form, rank);
  return text;
}

} // namespace ingot
