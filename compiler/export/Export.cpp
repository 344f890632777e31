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

#include "compiler/export/Entries.h"
#include <deque>
#include <future>
#include <map>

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

std::vector<cuda::GpuCode> compileForGpu(const Pipeline &pipeline, const ExportOptions &options) {
  if (!options.gpu)
    return {};
  llvm::LLVMContext context;
  return cuda::assemble(cuda::generatePtx(*cuda::lowerToLlvm(pipeline.module(), context)),
                        *options.gpu, options.notify);
}

SharedObject link(const Pipeline &pipeline, ArrayRef<CpuTarget> targets,
                  ArrayRef<cuda::GpuCode> gpuCode) {
  // Each module has a context and a thread of its own, so further variants take little longer.
  std::deque<llvm::LLVMContext> contexts;
  std::vector<std::future<std::string>> jobs;
  const auto compile = [&](std::unique_ptr<llvm::Module> module, const CpuTarget &target) {
    jobs.push_back(std::async([module = std::move(module), &target] {
      optimize(*module, target);
      return generateCode(*module, target, CodeForm::Object);
    }));
  };
  if (gpuCode.empty())
    for (const CpuTarget &target : targets)
      compile(lowerToLlvm(pipeline.kernels(target), contexts.emplace_back()), target);
  compile(buildStageTable(pipeline.module(), targets, gpuCode, contexts.emplace_back()),
          targets.back());
  std::vector<std::string> objects(jobs.size());
  std::ranges::transform(jobs, objects.begin(), [](auto &job) { return job.get(); });
  return SharedObject(objects);
}

uint64_t weightBytesOf(const Pipeline::Source &source) {
  return integerOf(source.entries.front().function, stage::WeightBytes);
}

/// Returns the description of each entry, with the digests of its tensors.
std::vector<Description> writeTensors(const Pipeline::Source &source, const OutputFile &file,
                                      uint64_t base, const ExportOptions &options) {
  std::vector<Description> descriptions;
  descriptions.reserve(source.entries.size());
  // By offset, so that what entries share is written once.
  std::map<uint64_t, std::vector<uint64_t>> panelDigests;
  std::vector<Piece> pieces;
  for (auto [function, ops] : source.entries) {
    Description &description = descriptions.emplace_back(describeStep(function));
    addOps(description, ops);
    for (auto [weight, tensor] :
         llvm::zip_equal(function.getOps<stage::WeightOp>(), description.tensors)) {
      const Tensor &given = *source.checkpoint.tensors.at(tensor.name);
      tensor.inputScales = given.inputScales;
      tensor.inputScalesDigest = given.inputScalesDigest;
      const auto [place, isNew] = panelDigests.try_emplace(tensor.offset, tensor.panels);
      for (uint64_t number = 0; isNew && number < tensor.panels; ++number)
        pieces.push_back({tensor.offset + number * tensor.stride, tensor.panelBytes,
                          [&given, &tensor, &digests = place->second, number,
                           type = weight.getType()](char *panel) {
                            packPanel(given, tensor, type, number, panel);
                            digests[number] = digestOf({panel, tensor.panelBytes});
                          }});
    }
    for (stage::ConstantOp constant : function.getOps<stage::ConstantOp>()) {
      const ArrayRef<char> bytes = cast<DenseArrayAttr>(constant.getValues()).getRawData();
      if (const uint64_t offset = stage::placementOf(constant)->offset;
          panelDigests.try_emplace(offset).second)
        pieces.push_back(
            {offset, bytes.size(), [bytes](char *target) { llvm::copy(bytes, target); }});
    }
  }
  // A calibration tells of its own rounding.
  std::optional<Progress> progress;
  if (!source.recipe.calibration)
    progress.emplace(options.notify, source.prefix + "writing the weights", weightBytesOf(source),
                     /*tellsStart=*/false);
  writePieces(std::move(pieces), file, base, [&](uint64_t bytes) {
    if (progress)
      progress->advance(static_cast<int64_t>(bytes));
  });
  for (Description &description : descriptions)
    for (TensorEntry &tensor : description.tensors)
      tensor.digest = digestOfPanels(panelDigests.at(tensor.offset));
  return descriptions;
}

std::string listVariants(const auto &targets) {
  std::string lines;
  for (const auto &target : targets)
    lines += target.name + ":" + llvm::join(target.features, ",") + "\n";
  return lines;
}

/// The start of a file, which is written last.
struct Preamble {
  SharedObject image;
  IngotModelManifest manifest;
};

/// What the kernels say of themselves, until they are lowered.
struct CodeFacts {
  CodeFacts(const Pipeline &pipeline, const ExportOptions &options) {
    if (options.gpu)
      return;
    sameBits.emplace();
    for (const CpuTarget &target : options.targets) {
      scratchBytes = std::max(scratchBytes, integerOf(pipeline.kernels(target), ScratchBytes));
      if (pipeline.kernels(target)->hasAttr(CommonBits))
        sameBits->push_back(target.name);
    }
  }

  uint64_t scratchBytes = 0;
  std::optional<std::vector<std::string>> sameBits;
};

/// What follows the weights.
struct Trailer {
  IngotExtent append(std::string_view part) {
    bytes.resize(llvm::alignTo(bytes.size(), INGOT_ALIGNMENT));
    bytes += part;
    return {.offset = offset + bytes.size() - part.size(), .size = part.size()};
  }

  IngotEntry appendEntry(func::FuncOp function, const Pipeline::Source &source, IngotExtent weights,
                         const Description &description, const std::vector<int32_t> &logitIds) {
    IngotEntry entry = headerOf(function, source.checkpoint.config.vocabSize, source.contextLength);
    entry.weights = weights;
    entry.ports = append(bytesOf(portsOf(function)));
    entry.pools = append(bytesOf(poolsOf(function)));
    entry.sparse_reads = append(bytesOf(sparseReadsOf(function)));
    entry.logit_ids = append(bytesOf(logitIds));
    entry.description = append(serialize(description));
    return entry;
  }

  void appendText(const Checkpoint &checkpoint, IngotModelManifest &manifest) {
    manifest.tokenizer = append(checkpoint.tokenizer);
    manifest.chat_template = append(checkpoint.chatTemplate);
    manifest.tool_template = append(checkpoint.toolTemplate);
    manifest.chat_conventions = append(reply::conventionsToStore(
        {checkpoint.chatTemplate, checkpoint.toolTemplate}, checkpoint.tokenizer));
    manifest.stop_ids = append(bytesOf(checkpoint.stopIds));
    manifest.sampling = append(checkpoint.sampling);
    manifest.task = append(checkpoint.task.serialize());
  }

  uint64_t offset;
  std::string bytes;
};

/// Writes all of one rank's file but its preamble.
Preamble writeBody(const Checkpoint &checkpoint, const ExportOptions &options, uint32_t rank,
                   const OutputFile &file) {
  const Pipeline pipeline(checkpoint, options, PipelineForm::Vector, rank);
  const CodeFacts facts(pipeline, options);
  const std::vector<cuda::GpuCode> gpuCode = compileForGpu(pipeline, options);
  SharedObject image = link(pipeline, options.targets, gpuCode);

  std::vector<IngotExtent> places;
  uint64_t end = image.weightsOffset();
  for (const Pipeline::Source &source : pipeline.sources()) {
    places.push_back({llvm::alignTo(end, SharedObject::WeightsAlignment), weightBytesOf(source)});
    end = places.back().offset + places.back().size;
  }
  IngotModelManifest manifest{.size = sizeof manifest,
                              .format_version = INGOT_FORMAT_VERSION,
                              .scratch_bytes = facts.scratchBytes,
                              .weights = {image.weightsOffset(), end - image.weightsOffset()}};
  Trailer trailer{.offset = end};
  trailer.appendText(checkpoint, manifest);
  manifest.variants =
      trailer.append(options.gpu ? listVariants(gpuCode) : listVariants(options.targets));

  std::vector<IngotEntry> entries;
  uint64_t written = 0;
  for (const auto [source, place] : llvm::zip_equal(pipeline.sources(), places)) {
    // Reading a hole back for the digests takes room on a tmpfs, and raises SIGBUS if there is
    // none.
    file.write(written, std::string(place.offset - written, '\0'));
    written = place.offset + place.size;
    std::vector<Description> descriptions = writeTensors(source, file, place.offset, options);
    if (const auto notice = describeWidening(descriptions.front().tensors, source.checkpoint);
        notice && rank == 0)
      options.notify(source.prefix + *notice);
    for (const auto [entry, description, origin] :
         llvm::zip_equal(source.entries, descriptions, source.checkpoint.entries)) {
      description.family = source.checkpoint.config.family;
      description.recipe = toJson(source.recipe);
      description.sameBits = facts.sameBits;
      entries.push_back(
          trailer.appendEntry(entry.function, source, place, description, origin.logitIds));
    }
  }
  manifest.entries = trailer.append(bytesOf(entries));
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
  if (options.ranks == 1)
    return;
  if (checkpoint.config.isEncoder)
    fail("encoders run only on one machine so far; leave out --tensor-parallel");
  if (checkpoint.entries.size() > 1 || checkpoint.tower)
    fail("a model with several entries runs only on one machine so far");
  if (!checkpoint.config.recurrentLayers.empty())
    fail(checkpoint.config.family,
         " models have a recurrent state, which --tensor-parallel cannot split yet");
}

void exportModel(const Checkpoint &checkpoint, const ExportOptions &options,
                 const std::filesystem::path &output) {
  std::deque<OutputFile> files;
  std::vector<Preamble> preambles;
  std::vector<uint64_t> identities;
  for (uint32_t rank = 0; rank < options.ranks; ++rank) {
    const OutputFile &file = files.emplace_back(shardPath(output, rank), OutputFile::Code);
    preambles.push_back(writeBody(checkpoint, options, rank, file));
    identities.push_back(preambles.back().manifest.identity);
  }
  // Last, so that what a killed export leaves behind is not even an ELF file.
  for (uint32_t rank = 0; rank < options.ranks; ++rank) {
    auto &[image, manifest] = preambles[rank];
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
