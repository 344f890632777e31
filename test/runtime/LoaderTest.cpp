#include "runtime/cpu/CpuBackend.h"
#include "runtime/device/RunnableModel.h"
#include "runtime/support/Error.h"
#include "test/runtime/FakeModel.h"

#include <gtest/gtest.h>

#include <dlfcn.h>
#include <elf.h>
#include <random>
#include <set>

using namespace ingot;
using fake::Tables;

namespace {

class Loader : public testing::Test {
protected:
  std::shared_ptr<RunnableModel> load(const fake::Model &model, std::string_view variant = {}) {
    return std::make_shared<RunnableModel>(folder.write("model.so", model.bytes()), variant);
  }

  void expectRefusal(std::string_view bytes, const std::string &reason,
                     std::string_view variant = {}) {
    try {
      const RunnableModel model(folder.write("model.so", bytes), variant);
      ADD_FAILURE() << "loaded, instead of: " << reason;
    } catch (const Error &error) {
      const std::string message = error.what();
      EXPECT_NE(message.find("model.so"), std::string::npos) << message;
      EXPECT_NE(message.find(reason), std::string::npos) << message;
    }
  }

  void expectRefusal(void (*damage)(Tables &), const std::string &reason) {
    expectRefusal(fake::Model{.damage = damage}.bytes(), reason);
  }

  static std::vector<float> lastLogits(const std::shared_ptr<RunnableModel> &model) {
    CpuBackend backend(model, 2);
    backend.reserveCache(2);
    backend.run(Batch::ofSequence(backend.shape(), Tokens, 0));
    const std::span<const float> logits = backend.logits(Tokens.size() - 1);
    return {logits.begin(), logits.end()};
  }

  static constexpr std::array<int32_t, 5> Tokens = {3, 1, 4, 1, 5};
  fake::Folder folder;
};

TEST_F(Loader, ReadsTheParts) {
  const fake::Model model{.variants = "a:x,y\nb:\n", .stopIds = {2, 7}, .chatTemplate = "{{ x }}"};
  const ModelFile file(folder.write("model.so", model.bytes()));
  EXPECT_EQ(file.main().weights, "weights");
  EXPECT_EQ(file.chatTemplate(), "{{ x }}");
  EXPECT_EQ(file.main().description, "{}");
  EXPECT_EQ(file.tokenizer(), "");
  EXPECT_EQ(file.stopIds(), (std::vector<int32_t>{2, 7}));
  ASSERT_EQ(file.variants().size(), 2U);
  EXPECT_EQ(file.variants()[0].features, (std::vector<std::string>{"x", "y"}));
  EXPECT_TRUE(file.variants()[1].features.empty());
}

TEST_F(Loader, RefusesWhatIsNoModel) {
  expectRefusal("", "it is empty");
  expectRefusal("GGUF and so on", "not an ELF file");
  expectRefusal("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer");
  Dl_info libm{};
  ASSERT_TRUE(dladdr(dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt"), &libm));
  expectRefusal(MappedFile(libm.dli_fname).bytes(), "no Ingot manifest");
}

TEST_F(Loader, RefusesAFileOfAnotherLength) {
  const std::string bytes = fake::Model().bytes();
  for (size_t size = SELFMAG; size < bytes.size(); size += size < 1024 ? 7 : 509)
    expectRefusal(bytes.substr(0, size), "truncated");
  expectRefusal(bytes.substr(0, bytes.size() - 1), "truncated");
  expectRefusal(bytes + '\n', "was exported with");
}

TEST_F(Loader, RefusesAWrongManifest) {
  expectRefusal([](Tables &t) { ++t.manifest.format_version; }, "format version 4");
  expectRefusal([](Tables &t) { t.manifest.size = 100; }, "cut short");
  expectRefusal([](Tables &t) { t.manifest.size = 100000; }, "cut short");
  expectRefusal([](Tables &t) { t.manifest.weights = {8, UINT64_MAX}; }, "`weights` outside");
  expectRefusal([](Tables &t) { t.manifest.tokenizer = {UINT64_MAX, 2}; }, "`tokenizer` outside");
  expectRefusal([](Tables &t) { t.entry.kv_block_positions = 0; }, "`kv_block_positions` is 0");
  expectRefusal([](Tables &t) { t.logits.element = 3; }, "`element` is 3");
  expectRefusal([](Tables &t) { t.logits.stride = 8; }, "`stride` is 8");
  expectRefusal([](Tables &t) { t.logits.offset = 2; }, "misaligned");
  expectRefusal([](Tables &t) { t.logits.offset = UINT64_MAX - 3; }, "outside its arena");
  expectRefusal([](Tables &t) { t.entry.max_rows = 49; }, "outside its arena");
  expectRefusal([](Tables &t) { t.manifest.variants.size = 0; }, "no variant");
  expectRefusal([](Tables &t) { ++t.manifest.identity; }, "code of another");
  expectRefusal(fake::Model{.stopIds = {fake::VocabSize}}.bytes(), "stop id 50");
}

TEST_F(Loader, RefusesWrongPools) {
  constexpr uint32_t Size = sizeof(IngotPool);
  const auto expect = [&](std::vector<IngotPool> pools, const std::string &reason) {
    expectRefusal(fake::Model{.pools = std::move(pools)}.bytes(), reason);
  };
  expect({}, "its 0 pools cannot share");
  expect({{Size}, {Size}, {Size}}, "its 3 pools cannot share a block of 16 bytes");
  expect({{Size + 1}}, "list of pools is cut short");
  expect({{0}}, "list of pools is cut short");
  expect({{Size, 2}}, "needs a newer version of Ingot for its pool of kind 2");
  expect({{Size, INGOT_POOL_SLIDING, 0}}, "has a window of 0");
  expectRefusal([](Tables &t) { t.entry.pools.offset = UINT64_MAX; }, "`pools` outside");
}

TEST_F(Loader, TakesAManifestThatHasGrown) {
  EXPECT_EQ(lastLogits(load({.damage = [](Tables &t) { t.manifest.size += 16; }})),
            fake::logitsAfter(Tokens));
}

TEST_F(Loader, SurvivesDamagedHeaders) {
  const std::string bytes = fake::Model().bytes();
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string damaged = bytes;
    for (int i = 0; i < 4; ++i)
      damaged[random() % 1200] = static_cast<char>(random() % 2 ? 0xff : random());
    try {
      const ModelFile file(folder.write("model.so", damaged));
      EXPECT_LE(file.main().weights.size(), bytes.size());
    } catch (const Error &) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST_F(Loader, RunsNoCodeOfAFileWithAnyBitFlipped) {
  const std::string bytes =
      fake::Model{.chatTemplate = std::string(INGOT_CHUNK_BYTES, 'x')}.bytes();
  std::mt19937 random(1);
  for (size_t at = 0; at < bytes.size(); at += at < 1200 || at + 600 > bytes.size() ? 1 : 509) {
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << random() % 8);
    EXPECT_THROW(RunnableModel(folder.write("model.so", damaged), ""), Error) << at;
  }
  expectRefusal([](Tables &t) { t.manifest.digests = {}; }, "its manifest has changed");
}

TEST_F(Loader, ReadsButDoesNotLoadAnotherMachinesModel) {
  const uint16_t other = hostMachine() == EM_X86_64 ? EM_AARCH64 : EM_X86_64;
  const std::string bytes =
      fake::Model{.damage = [&](Tables &t) { t.manifest.machine = other; }}.bytes();
  EXPECT_EQ(ModelFile(folder.write("other.so", bytes)).manifest().machine, other);
  expectRefusal(bytes, "was exported for " + machineName(other));
}

TEST_F(Loader, ChoosesAVariant) {
  const float first = fake::logit(Tokens, 0);
  EXPECT_EQ(lastLogits(load({.variants = "a:\nb:\n"}))[0], first);
  EXPECT_EQ(lastLogits(load({.variants = "a:\nb:\n"}, "b"))[0], first + 1);
  EXPECT_EQ(lastLogits(load({.variants = "a:warp\nb:\n"}))[0], first + 1);
  expectRefusal(fake::Model{.variants = "a:warp,weft\nb:weft\n"}.bytes(), "b code needs weft,");
  expectRefusal(fake::Model{.variants = "a:warp\nb:\n"}.bytes(), "a code needs warp,", "a");
  expectRefusal(fake::Model{.variants = "a:\nb:\n"}.bytes(), "no variant 'c'; it has a, b", "c");
}

TEST_F(Loader, TakesABareNameFromTheCurrentFolder) {
  folder.write("model.so", fake::Model().bytes());
  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path);
  EXPECT_EQ(RunnableModel("model.so").main().stages.size(), 3U);
  std::filesystem::current_path(before);
}

TEST_F(Loader, NeverGetsAnEarlierFilesCode) {
  const auto first = load({});
  // Opening it again teaches glibc a second name for it, whose descriptor is then free for reuse.
  EXPECT_EQ(RunnableModel(first->file().name()).main().stages[0].name,
            first->main().stages[0].name);
  EXPECT_NE(load({})->main().stages[0].name, first->main().stages[0].name);
}

TEST_F(Loader, GivesFloatLogitsOfEachType) {
  for (const uint32_t type : {INGOT_F32, INGOT_F16, INGOT_BF16})
    EXPECT_EQ(lastLogits(load({.logitsType = type})), fake::logitsAfter(Tokens)) << type;
}

TEST_F(Loader, KeepsABadBatchFromTheKernels) {
  CpuBackend backend(load({.contextLength = 6}), 1);
  backend.reserveCache(2);
  const auto runWith = [&](void (*damage)(Batch &)) {
    Batch batch = Batch::ofSequence(backend.shape(), Tokens, 0);
    damage(batch);
    backend.run(batch);
  };
  EXPECT_NO_THROW(runWith([](Batch &) {}));
  EXPECT_THROW(runWith([](Batch &b) { b.tokens[0] = fake::VocabSize; }), Error);
  EXPECT_THROW(runWith([](Batch &b) { b.positions = {2, 3, 4, 5, 6}; }), Error);
  EXPECT_THROW(runWith([](Batch &b) { b.positions[4] = 5; }), Error);
  EXPECT_THROW(runWith([](Batch &b) { b.sequences[4] = 1; }), Error);
  EXPECT_THROW(runWith([](Batch &b) { b.wanted[0] = 5; }), Error);
  EXPECT_THROW(runWith([](Batch &b) { b.blockTables[1] = 2; }), Error);
}

TEST(CpuFeatures, AgreeWithTheKernel) {
  std::ifstream cpuinfo("/proc/cpuinfo");
  const std::set<std::string> flags{std::istream_iterator<std::string>(cpuinfo), {}};
  if (flags.contains("sse2") != (hostMachine() == EM_X86_64))
    GTEST_SKIP() << "/proc/cpuinfo describes the host of an emulator";
  std::istringstream names(
      "sse2 sse2  sse3 pni  ssse3 ssse3  sse4.1 sse4_1  sse4.2 sse4_2  popcnt popcnt  avx avx "
      "avx2 avx2  fma fma  f16c f16c  bmi bmi1  bmi2 bmi2  lzcnt abm  movbe movbe "
      "avxvnni avx_vnni  avx512f avx512f  avx512bw avx512bw  avx512cd avx512cd  avx512dq avx512dq "
      "avx512vl avx512vl  avx512vnni avx512_vnni  neon asimd  dotprod asimddp  i8mm i8mm");
  for (std::string llvm, kernel; names >> llvm >> kernel;)
    EXPECT_EQ(hostSupports(llvm), flags.contains(kernel)) << llvm;
}

} // namespace
