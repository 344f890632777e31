// libFuzzer's entry for each of our parsers; INGOT_FUZZ names one. Any input must be read or
// refused with an ingot::Error: another exception is a finding. scripts/fuzz provides the working
// folder.
#include "compiler/diff/ReferenceLogits.h"
#include "compiler/format/Digests.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/frontend/files/Pickle.h"
#include "compiler/transforms/recipe/Recipe.h"
#include "runtime/image/Patches.h"
#include "runtime/text/ChatTemplate.h"
#include "runtime/text/TokenizerCompiler.h"
#include "test/fuzz/Chats.h"
#include "test/fuzz/Requests.h"

#include <fstream>
#include <random>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names its functions.
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace {

using namespace ingot;
namespace fs = std::filesystem;

/// Overwrites in place, since a file that is truncated and written again goes to the disk at once.
fs::path save(std::string_view bytes, const fs::path &path) {
  std::ofstream(path, std::ios::app).close();
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary) << bytes;
  resize_file(path, bytes.size());
  return path;
}

void readModel(const fs::path &path) {
  for (const auto &[name, tensor] : readCheckpoint({path}).tensors) {
    std::vector<float> row(tensor->columns);
    tensor->readFloats(tensor->rows - 1, 1, row);
    if (std::holds_alternative<QuantFormat>(tensor->format))
      tensor->readQuantized(tensor->rows - 1, 1);
  }
}

void readPickle(std::string_view bytes) {
  static const MappedFile Named(save("", "data.pkl"));
  Pickle(ByteReader(Named, bytes)).root().find("model");
}

void readNpy(std::string_view bytes) {
  const std::array<float, 3> logits = {1, 2, 4};
  diff::ReferenceLogits(save(bytes, "logits.npy"), 2, logits.size()).compare(1, logits, logits);
}

void readRecipe(std::string_view text) {
  const std::string canonical = toJson(parseRecipeJson(text, "recipe"));
  try {
    if (toJson(parseRecipeJson(canonical, "its canonical form")) == canonical)
      return;
  } catch (const Error &error) {
    throw std::logic_error(error.what());
  }
  throw std::logic_error("the canonical form changes: " + canonical);
}

void useTokenizer(std::string_view blob) {
  const Tokenizer tokenizer(blob);
  tokenizer.decode(tokenizer.encode("<s> It's  12 caf\xC3\xA9s,\r\n\xF0\x9F\x99\x82\xFF</s>",
                                    {.parseSpecial = true}));
  tokenizer.stopIds();
}

void renderTemplate(std::string_view source) {
  static const std::string Blob = compileTokenizerFile("llama3.json");
  const std::vector<ChatMessage> messages = {
      {"system", "Be brief."}, {"user", " Hi <|eot_id|>"}, {"assistant", "\xC3\xA9"}, {"user", ""}};
  ChatTemplate(source, Tokenizer(Blob)).encode(messages);
}

void inspect(std::string_view bytes) {
  const ModelFile file(save(bytes, "model.so"));
  if (!file.tokenizer().empty())
    useTokenizer(file.tokenizer());
  for (const Entry &entry : file.entries()) {
    const Description description =
        parseDescription(entry.description, entry.weights.size(), file.name());
    serialize(description);
    verifyDigests(file, entry, description);
  }
}

/// In the layout that its length picks, with small views, since most of the code is the decoders'.
void prepareImage(std::string_view file) {
  const image::Settings settings{.layout = static_cast<image::Layout>(file.size() % 5),
                                 .filter = static_cast<image::Filter>(file.size() % 3),
                                 .patch = 2,
                                 .merge = 2,
                                 .tile = 8,
                                 .longerSide = 21,
                                 .minPixels = 64,
                                 .maxPixels = 160,
                                 .maxTiles = 6,
                                 .positionSide = 3,
                                 .alignsCorners = file.size() % 2 == 0};
  for (const auto &view : image::Image(std::string(file), settings).views) {
    if (!view->suits(settings) || view->tokens.area() == 0)
      throw std::logic_error("a view does not fit the tower");
    const image::Patches patches(*view, settings);
    patches.pixels();
    patches.positionWeights();
  }
}

using Target = void (*)(std::string_view);

const std::map<std::string_view, Target> Targets = {
    {"safetensors", [](std::string_view bytes) { readModel(save(bytes, "model.safetensors")); }},
    // The archive has no checksum that we check, but inside one a pickle cannot change its length.
    {"pickle",
     [](std::string_view bytes) {
       bytes.starts_with("PK") ? readModel(save(bytes, "ckpt.pt")) : readPickle(bytes);
     }},
    {"gguf", [](std::string_view bytes) { readModel(save(bytes, "model.gguf")); }},
    {"bin", [](std::string_view bytes) { readModel(save(bytes, "model.bin")); }},
    {"npy", readNpy},
    {"recipe", readRecipe},
    {"tokenizer", [](std::string_view bytes) { useTokenizer(compileTokenizer(bytes, "input")); }},
    {"jinja", renderTemplate},
    {"reply", fuzz::readReply},
    {"request", fuzz::readChatRequest},
    {"inspect", inspect},
    {"schema", useSchema},
    {"origin", useOrigins},
    {"image", prepareImage},
};

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const Target Chosen = Targets.at(std::getenv("INGOT_FUZZ"));
  try {
    Chosen({reinterpret_cast<const char *>(data), size});
  } catch (const Error &) { // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  return 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap names these.
extern "C" void *__real_mmap(void *, size_t, int, int, int, off_t);

/// Without this, a read past the end of a mapped file would go unseen up to the end of its page.
extern "C" void *__wrap_mmap(void *hint, size_t size, int protection, int flags, int descriptor,
                             off_t offset) {
  void *start = __real_mmap(hint, size, protection, flags, descriptor, offset);
  if (start != MAP_FAILED && descriptor >= 0)
    __asan_poison_memory_region(static_cast<char *>(start) + size, -size % getpagesize());
  return start;
}
// NOLINTEND(bugprone-reserved-identifier)

/// Most of a model is weights, where any bytes will do, so changes go near its two ends.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                                          unsigned seed) {
  constexpr size_t Reach = 32768;
  std::minstd_rand random(seed);
  if (size < Reach || random() % 16 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  constexpr size_t Window = 16;
  const size_t depth = random() % ((Reach >> random() % 10) - Window);
  LLVMFuzzerMutate(data + (random() % 3 == 0 ? size - Window - depth : depth), Window, Window);
  return size;
}
// NOLINTEND(readability-identifier-naming)
