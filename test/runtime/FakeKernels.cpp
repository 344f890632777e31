// A model's code, written by hand to the contract of ingot_abi.h. FakeModel.h fills in its note.
#include "runtime/include/ingot_abi.h"
#include "runtime/support/Float16.h"
#include "test/runtime/FakeRule.h"

#include <elf.h>

using namespace ingot;

namespace {

struct Note {
  Elf64_Nhdr header;
  char name[8];
  char manifest[512];
};

[[gnu::used, gnu::retain, gnu::section(".note.ingot"), gnu::aligned(4)]] const Note TheNote = {
    {sizeof INGOT_NOTE_NAME, sizeof Note::manifest, INGOT_NOTE_MANIFEST},
    INGOT_NOTE_NAME,
    "the manifest goes here"};

/// The cache holds each position's token.
int32_t &slot(const IngotStep *step, int64_t row, int32_t position) {
  const int32_t *table = step->block_tables + step->sequences[row] * step->block_table_stride;
  auto *block = static_cast<int32_t *>(step->kv_cache) +
                table[position / fake::BlockPositions] * fake::BlockPositions;
  return block[position % fake::BlockPositions];
}

int64_t countRows(const IngotStep *step) { return step->rows; }
int64_t countLogits(const IngotStep *step) { return step->wanted_rows * fake::VocabSize; }

void store(const IngotStep *step, const int64_t *, int64_t begin, int64_t end, void *) {
  for (int64_t row = begin; row < end; ++row)
    slot(step, row, step->positions[row]) = step->tokens[row];
}

template <int Shift>
void head(const IngotStep *step, const int64_t *, int64_t begin, int64_t end, void *scratch) {
  auto *tokens = static_cast<int32_t *>(scratch);
  for (int64_t task = begin; task < end; ++task) {
    const int64_t index = task / fake::VocabSize;
    const int32_t id = task % fake::VocabSize;
    const int32_t row = step->wanted[index];
    const int32_t count = step->positions[row] + 1;
    for (int32_t position = 0; position < count; ++position)
      tokens[position] = slot(step, row, position);
    const float value = fake::logit({tokens, tokens + count}, id) + Shift;
    char *logits = static_cast<char *>(step->arena) + index * fake::LogitsStride;
    reinterpret_cast<float *>(logits)[id] = value;
    reinterpret_cast<uint16_t *>(logits + fake::LogitsBytes)[id] = narrowToF16(value);
    reinterpret_cast<uint16_t *>(logits + 2 * fake::LogitsBytes)[id] = narrowToBf16(value);
  }
}

// The second variant gives itself away by adding 1 to the logits.
const IngotKernel StoreKernels[] = {{countRows, store}, {countRows, store}};
const IngotKernel HeadKernels[] = {{countLogits, head<0>}, {countLogits, head<1>}};

constexpr IngotStage storeStage(const char *name) {
  return {.size = sizeof(IngotStage),
          .name = name,
          .kernels = StoreKernels,
          .macs_per_position = 10,
          .bytes_per_position = 4,
          .window = 3,
          .name_in_layer = "store"};
}

const IngotStage Store0 = storeStage("layers.0.store");
const IngotStage Store1 = storeStage("layers.1.store");
const IngotStage Head = {.size = sizeof(IngotStage),
                         .name = "head",
                         .kernels = HeadKernels,
                         .weight_bytes = 1000,
                         .macs_per_row = 500,
                         .only_wanted_rows = 1,
                         .name_in_layer = "head"};
const IngotStage *const Stages[] = {&Store0, &Store1, &Head};
const IngotProgram Program = {sizeof(IngotProgram), 3, fake::Identity, Stages, nullptr};

} // namespace

extern "C" const IngotProgram *ingot_query(uint32_t) { return &Program; }
