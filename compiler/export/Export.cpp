#include "compiler/export/Export.h"

#include "compiler/codegen/cpu/Passes.h"
#include "compiler/codegen/cuda/Ptx.h"
#include "compiler/codegen/link/SharedObject.h"
#include "compiler/codegen/link/StageTable.h"
#include "compiler/export/Describe.h"
#include "compiler/export/Pack.h"
#include "compiler/export/Pieces.h"
#include "compiler/export/Pipeline.h"
#include "compiler/export/Progress.h"
#include "compiler/export/SparseReads.h"
#include "compiler/format/Digests.h"
#include "compiler/frontend/model/Types.h"
#include "compiler/frontend/model/Widening.h"
#include "dialects/stage/Layout.h"
#include "runtime/model/FileCheck.h"
#include "runtime/reply/ChatSources.h"
#include "runtime/support/ShardPath.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

#include <deque>
#include <future>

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
IngotManifest manifestOf(const Pipeline &pipeline, const Checkpoint &checkpoint,
                         const ExportOptions &options) {
  func::FuncOp step = pipeline.step();
  const Value logits = step.front().getTerminator()->getOperand(0);
  IngotManifest manifest{.size = sizeof(IngotManifest),
                         .format_version = INGOT_FORMAT_VERSION,
                         .vocab_size = static_cast<uint32_t>(checkpoint.config.vocabSize),
                         .context_length = static_cast<uint32_t>(options.contextLength),
                         .max_rows = stage::MaxRows,
                         .logits_type = static_cast<uint32_t>(
                             std::get<FloatType>(formatOf(stage::rowsOf(logits).getElement()))),
                         .kv_block_positions = stage::CacheLayout::BlockPositions,
                         .kv_block_bytes = integerOf(step, stage::CacheBlockBytes),
                         .arena_bytes = integerOf(step, stage::ArenaBytes),
                         .logits_offset = static_cast<uint64_t>(stage::placementOf(logits)->offset),
                         .logits_stride = static_cast<uint64_t>(stage::placementOf(logits)->stride),
                         .lookup_bytes = integerOf(step, stage::LookupBytes),
                         .state_bytes = integerOf(step, stage::StateBytes)};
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

/// A model of the file: the main one, or its draft.
struct Part {
  Part(const Checkpoint &checkpoint, ExportOptions given, uint32_t rank)
      : checkpoint(checkpoint), options(std::move(given)),
        pipeline(checkpoint, options, PipelineForm::Vector, rank),
        manifest(manifestOf(pipeline, checkpoint, options)) {}

  const Checkpoint &checkpoint;
  ExportOptions options;
  Pipeline pipeline;
  IngotManifest manifest;
  Description description;
};

ExportOptions optionsOfDraft(const ExportOptions &options) {
  return {.recipe = options.draft->recipe,
          .targets = options.targets,
          .contextLength =
              std::min(options.contextLength, options.draft->checkpoint.config.contextLength),
          .notify = [&](std::string_view notice) { options.notify(concat("draft: ", notice)); }};
}

/// `draft` may be null.
SharedObject link(const Part &model, const Part *draft, ArrayRef<cuda::GpuCode> gpuCode) {
  const ArrayRef<CpuTarget> targets = model.options.targets;
  // Each module has a context and a thread of its own, so further variants take little longer.
  std::deque<llvm::LLVMContext> contexts;
  std::vector<std::future<std::string>> jobs;
  const auto compile = [&](std::unique_ptr<llvm::Module> module, const CpuTarget &target) {
    jobs.push_back(std::async([module = std::move(module), &target] {
      optimize(*module, target);
      return generateCode(*module, target, CodeForm::Object);
    }));
  };
  const auto compileKernels = [&](const Part &part, StringRef prefix) {
    for (const CpuTarget &target : targets) {
      std::unique_ptr<llvm::Module> module =
          lowerToLlvm(part.pipeline.kernels(target), contexts.emplace_back());
      for (llvm::Function &function : *module)
        if (!function.isIntrinsic())
          function.setName((prefix + function.getName()).str());
      compile(std::move(module), target);
    }
  };
  if (gpuCode.empty())
    compileKernels(model, "");
  if (draft)
    compileKernels(*draft, DraftPrefix);
  compile(buildStageTable(model.pipeline.step(), draft ? draft->pipeline.step() : func::FuncOp(),
                          targets, gpuCode, contexts.emplace_back()),
          targets.back());
  std::vector<std::string> objects(jobs.size());
  std::ranges::transform(jobs, objects.begin(), [](auto &job) { return job.get(); });
  return SharedObject(objects);
}

Description writeTensors(func::FuncOp step, const Checkpoint &checkpoint, const OutputFile &file,
                         uint64_t base, const ExportOptions &options) {
  Description description = describeStep(step);
  std::vector<std::vector<uint64_t>> panelDigests(description.tensors.size());
  std::vector<Piece> pieces;
  for (auto [weight, entry, digests] :
       llvm::zip_equal(step.getOps<stage::WeightOp>(), description.tensors, panelDigests)) {
    digests.resize(entry.panels);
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
  // A calibration tells of its own rounding.
  std::optional<Progress> progress;
  if (!options.recipe.calibration)
    progress.emplace(options.notify, "writing the weights", integerOf(step, stage::WeightBytes),
                     /*tellsStart=*/false);
  writePieces(std::move(pieces), file, base, [&](uint64_t bytes) {
    if (progress)
      progress->advance(static_cast<int64_t>(bytes));
  });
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

std::vector<std::string> variantsWithCommonBits(const Part &part) {
  std::vector<std::string> names;
  for (const CpuTarget &target : part.options.targets)
    if (part.pipeline.kernels(target)->hasAttr(CommonBits))
      names.push_back(target.name);
  return names;
}

/// Returns where they end.
uint64_t writeWeights(Part &part, const OutputFile &file, uint64_t offset, bool notifies) {
  func::FuncOp step = part.pipeline.step();
  part.manifest.weights = {.offset = offset, .size = integerOf(step, stage::WeightBytes)};
  part.description = writeTensors(step, part.checkpoint, file, offset, part.options);
  if (const auto notice = describeWidening(part.description.tensors, part.checkpoint);
      notice && notifies)
    part.options.notify(*notice);
  part.description.family = part.checkpoint.config.family;
  part.description.recipe = toJson(part.options.recipe);
  if (!part.options.gpu)
    part.description.sameBits = variantsWithCommonBits(part);
  return offset + part.manifest.weights.size;
}

/// What follows the weights.
struct Trailer {
  IngotExtent append(std::string_view part) {
    bytes.resize(llvm::alignTo(bytes.size(), INGOT_ALIGNMENT));
    bytes += part;
    return {.offset = offset + bytes.size() - part.size(), .size = part.size()};
  }

  /// What running a model takes, and its description.
  void appendModel(Part &part, std::string_view variants) {
    part.manifest.variants = append(variants);
    part.manifest.pools = append(bytesOf(poolsOf(part.pipeline.step())));
    part.manifest.logit_ids = append(bytesOf(part.checkpoint.logitIds));
    part.manifest.sparse_reads = append(bytesOf(sparseReadsOf(part.pipeline.step())));
    part.manifest.description = append(serialize(part.description));
  }

  void appendText(const Checkpoint &checkpoint, IngotManifest &manifest) {
    manifest.tokenizer = append(checkpoint.tokenizer);
    manifest.chat_template = append(checkpoint.chatTemplate);
    manifest.tool_template = append(checkpoint.toolTemplate);
    manifest.chat_conventions = append(reply::conventionsToStore(
        {checkpoint.chatTemplate, checkpoint.toolTemplate}, checkpoint.tokenizer));
    manifest.stop_ids = append(bytesOf(checkpoint.stopIds));
    manifest.sampling = append(checkpoint.sampling);
    manifest.pooling = checkpoint.embedding.pooling;
    manifest.normalizes = checkpoint.embedding.normalizes;
    manifest.lacks_head = checkpoint.embedding.lacksHead;
    manifest.embedding_prefix = append(checkpoint.embedding.prefix);
    manifest.embedding_suffix = append(bytesOf(checkpoint.embedding.suffix));
  }

  uint64_t offset;
  std::string bytes;
};

/// Writes all of one rank's file but its head.
Head writeBody(const Checkpoint &checkpoint, const ExportOptions &options, uint32_t rank,
               const OutputFile &file) {
  Part model(checkpoint, options, rank);
  std::unique_ptr<Part> draft;
  if (options.draft && rank == 0)
    draft = std::make_unique<Part>(options.draft->checkpoint, optionsOfDraft(options), 0);
  const std::vector<cuda::GpuCode> gpuCode = compileForGpu(model.pipeline, options);
  SharedObject image = link(model, draft.get(), gpuCode);

  // Reading a hole back for the digests takes room on a tmpfs, and raises SIGBUS if there is none.
  uint64_t end = 0;
  const auto padTo = [&](uint64_t offset) {
    file.write(end, std::string(offset - end, '\0'));
    return offset;
  };
  end = writeWeights(model, file, padTo(image.weightsOffset()), /*notifies=*/rank == 0);
  if (draft)
    end = writeWeights(*draft, file, padTo(llvm::alignTo(end, SharedObject::WeightsAlignment)),
                       /*notifies=*/true);

  Trailer trailer{.offset = end};
  IngotManifest &manifest = model.manifest;
  const std::string variants = options.gpu ? listVariants(gpuCode) : listVariants(options.targets);
  trailer.appendText(checkpoint, manifest);
  trailer.appendModel(model, variants);
  if (draft) {
    trailer.appendModel(*draft, variants);
    manifest.draft = trailer.append(bytesOf(std::vector{draft->manifest}));
  }
  manifest.digests = trailer.append("");
  manifest.digests.size =
      llvm::divideCeil(manifest.digests.offset, INGOT_CHUNK_BYTES) * sizeof(uint64_t);
  manifest.file_size = manifest.digests.offset + manifest.digests.size;
  // The description holds the digests of the weights.
  manifest.identity = digestOf(image.bytes() + trailer.bytes);
  file.write(end, trailer.bytes);
  return {std::move(image), manifest};
}

} // namespace

void checkDevice(const Checkpoint &checkpoint, const ExportOptions &options) {
  if (!checkpoint.config.recurrentLayers.empty() && (options.gpu || options.ranks > 1))
    fail(checkpoint.config.family, " models have a recurrent state, which ",
         options.gpu ? "cuda cannot run yet; give --device cpu"
                     : "--tensor-parallel cannot split yet");
}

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
    const std::vector<uint64_t> digests = digestChunks(files[rank].read().bytes());
    files[rank].write(manifest.digests.offset, bytesOf(digests));
  }
  for (OutputFile &file : files)
    file.commit();
}

} // namespace ingot
