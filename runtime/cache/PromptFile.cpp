#include "runtime/cache/PromptFile.h"

#include "runtime/support/Failures.h"
#include "runtime/support/OutputFile.h"

#include <cstring>
#include <fstream>

namespace ingot {
namespace {

constexpr std::string_view Magic = "IngotKV1";

struct Header {
  uint64_t identity;
  uint64_t tokens;
};

/// It catches accidents, and not malice.
class Checksum {
public:
  void add(std::span<const char> bytes) {
    sum = 31 * sum + std::hash<std::string_view>()({bytes.data(), bytes.size()});
  }
  uint64_t sum = 0;
};

template <typename Item>
std::span<char> bytesOf(Item *first, size_t count = 1) {
  return {reinterpret_cast<char *>(first), count * sizeof(Item)};
}

/// A file that was cut within the magic counts too.
bool startsAsOurs(std::istream &file) {
  std::string start(Magic.size(), '\0');
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  return Magic.starts_with(start);
}

HostCache hostCacheOf(Backend &model) {
  const std::optional<HostCache> memory = model.hostCache();
  if (!memory)
    failAs<Unsupported>("a prompt cache needs an export that runs on the CPU of one process");
  return *memory;
}

} // namespace

PromptFile::PromptFile(std::filesystem::path given, uint64_t identity, Backend &model,
                       KvCache &cache)
    : path(std::move(given)), identity(identity), shape(model.shape()), memory(hostCacheOf(model)),
      cache(cache) {
  if (std::error_code ignored; exists(path, ignored) && !is_regular_file(path, ignored))
    failAs<BadModel>(path.string(), " is not a regular file");
}

std::vector<std::span<char>> PromptFile::memoryOf(const KvCache::Contents &contents) const {
  const uint64_t pageBytes = shape.kvBlockBytes / shape.pools.size();
  std::vector<std::span<char>> parts;
  parts.reserve(contents.pages.size() + 1);
  for (const int32_t page : contents.pages)
    parts.emplace_back(memory.pages + page * pageBytes, pageBytes);
  if (contents.state != NoSlot)
    parts.emplace_back(memory.states + contents.state * shape.stateBytes, shape.stateBytes);
  return parts;
}

void PromptFile::save(std::span<const int32_t> prompt) const {
  if (prompt.empty())
    failAs<InvalidArgument>("the prompt is empty: it needs at least one token");
  if (std::ifstream earlier(path, std::ios::binary); earlier && !startsAsOurs(earlier))
    fail(path.string(), " is not a prompt cache, so it stays as it is");
  const KvCache::Contents contents = cache.find(prompt);
  Header header{.identity = identity, .tokens = contents.position};
  std::vector<int32_t> tokens(prompt.begin(), prompt.end());

  OutputFile file(path);
  Checksum checksum;
  const auto write = [&](std::span<const char> bytes) {
    checksum.add(bytes);
    file.append({bytes.data(), bytes.size()});
  };
  file.append(Magic);
  write(bytesOf(&header));
  write(bytesOf(tokens.data(), contents.position));
  std::ranges::for_each(memoryOf(contents), write);
  uint64_t sum = checksum.sum;
  write(bytesOf(&sum));
  file.commit();
}

size_t PromptFile::load() const {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    failAs<BadModel>("cannot read ", path.string(), ": ", std::strerror(errno));
  if (!startsAsOurs(file))
    failAs<BadModel>(path.string(), " is not a prompt cache");
  Checksum checksum;
  const auto read = [&](std::span<char> bytes) {
    if (!file.read(bytes.data(), std::ssize(bytes)))
      failAs<BadModel>(path.string(), " is damaged: it is cut short");
    checksum.add(bytes);
  };
  Header header{};
  read(bytesOf(&header));
  if (header.identity != identity)
    failAs<BadModel>(path.string(), " is stale: it was saved with another model or variant");
  if (header.tokens > shape.contextLength)
    failAs<BadModel>(path.string(), " is damaged: it has more tokens than the context");
  Sequence sequence{.tokens = std::vector<int32_t>(header.tokens)};
  read(bytesOf(sequence.tokens.data(), header.tokens));

  const auto close = [this](Sequence *open) { cache.close(*open); };
  const std::unique_ptr<Sequence, decltype(close)> closer(&sequence, close);
  const std::optional<KvCache::Contents> contents = cache.openToFill(sequence);
  if (!contents)
    failAs<TooLong>(path.string(), " has ", header.tokens,
                    " tokens, for which the cache has no room");
  std::ranges::for_each(memoryOf(*contents), read);
  const uint64_t expected = checksum.sum;
  uint64_t sum = 0;
  read(bytesOf(&sum));
  if (sum != expected)
    failAs<BadModel>(path.string(), " is damaged: its checksum does not match");
  sequence.cached = header.tokens;
  return header.tokens;
}

} // namespace ingot
