#include "test/cuda/double/Memory.h"

#include "runtime/support/Error.h"

namespace ingot::ptx {
namespace {

constexpr unsigned GlobalWindowBits = 40;
constexpr uint32_t SeveralThreads = UINT32_MAX;
constexpr size_t WordBytes = 4;

} // namespace

uint64_t GlobalMemory::allocate(size_t size) {
  allocations.emplace_back(size, '\xff');
  total += size;
  return allocations.size() << GlobalWindowBits;
}

uint64_t GlobalMemory::addressOf(const void *bytes) const {
  for (uint64_t number = 0; number < allocations.size(); ++number)
    if (allocations[number].data() == bytes)
      return (number + 1) << GlobalWindowBits;
  fail("this is not the start of pinned memory");
}

bool GlobalMemory::areInOneAllocation(uint64_t one, uint64_t other) {
  return one >> GlobalWindowBits == other >> GlobalWindowBits;
}

void GlobalMemory::release(uint64_t address) {
  const uint64_t number = (address >> GlobalWindowBits) - 1;
  if (at(address, 1) != allocations[number].data())
    fail("the address to free is not the start of an allocation");
  total -= allocations[number].size();
  allocations[number] = std::vector<char>();
}

char *GlobalMemory::at(uint64_t address, size_t size) {
  const uint64_t number = (address >> GlobalWindowBits) - 1;
  const uint64_t offset = address % (uint64_t{1} << GlobalWindowBits);
  if (number >= allocations.size())
    fail("out of bounds: the address ", address, " is in no allocation");
  if (offset + size > allocations[number].size())
    fail("out of bounds: ", size, " bytes at ", offset, " of an allocation of ",
         allocations[number].size());
  return &allocations[number][offset];
}

SharedMemory::SharedMemory(std::span<const size_t> sizes) {
  for (const size_t size : sizes)
    variables.push_back(
        {std::vector<char>(size), std::vector<Word>((size + WordBytes - 1) / WordBytes)});
}

char *SharedMemory::at(uint64_t address, size_t size, unsigned thread, bool writes) {
  const uint64_t number = (address >> SharedWindowBits) - 1;
  const uint64_t offset = address % (uint64_t{1} << SharedWindowBits);
  if (number >= variables.size())
    fail("out of bounds: the address ", address, " is in no shared variable");
  Variable &variable = variables[number];
  if (offset + size > variable.bytes.size())
    fail("out of bounds: ", size, " bytes at ", offset, " of a shared variable of ",
         variable.bytes.size());
  const unsigned bytes = ((1U << std::min(size, WordBytes)) - 1) << (offset % WordBytes);
  for (size_t word = offset / WordBytes; word * WordBytes < offset + size; ++word)
    touch(variable.words[word], bytes, thread, writes);
  return &variable.bytes[offset];
}

void SharedMemory::startCopy(uint64_t address, size_t size, unsigned thread) {
  at(address, size, thread, /*writes=*/true);
  std::vector<Word> &words = variables[(address >> SharedWindowBits) - 1].words;
  const uint64_t first = address % (uint64_t{1} << SharedWindowBits) / WordBytes;
  std::fill_n(&words[first], size / WordBytes, Word());
}

void SharedMemory::touch(Word &word, unsigned bytes, unsigned thread, bool writes) const {
  const auto isOthers = [&](Touch last) { return last.epoch == epoch && last.thread != thread; };
  const bool overlaps = isOthers(word.written) && (word.writtenBytes & bytes) != 0;
  if (overlaps || (writes && isOthers(word.read)))
    fail("race in shared memory: another thread has ", overlaps ? "written" : "read",
         " this word, with no barrier since");
  if (writes) {
    word.writtenBytes = bytes | (word.written.epoch == epoch ? word.writtenBytes : 0);
    word.written = {epoch, isOthers(word.written) ? SeveralThreads : thread};
    return;
  }
  if (word.written.epoch < firstEpoch)
    fail("race in shared memory: no thread has written this word yet");
  word.read = {epoch, isOthers(word.read) ? SeveralThreads : thread};
}

} // namespace ingot::ptx
