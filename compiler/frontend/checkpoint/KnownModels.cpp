#include "compiler/frontend/checkpoint/KnownModels.h"

#include <array>

namespace ingot {
namespace {

// clang-format off
constexpr auto KnownModels = std::to_array<KnownModel>({
  // name                     dim   FFN  layers vocab  heads context base factor epsilon window
  {"stories260K",           {  64,   172,  5,    512},  8,    512},
  {"stories15M",            { 288,   768,  6,  32000},  6,    256},
  {"stories42M",            { 512,  1376,  8,  32000},  8,   1024},
  {"stories110M",           { 768,  2048, 12,  32000}, 12,   1024},
  {"TinyLlama 1.1B",        {2048,  5632, 22,  32000}, 32,   2048},
  {"Llama 2 7B",            {4096, 11008, 32,  32000}, 32,   4096},
  {"Llama 2 13B",           {5120, 13824, 40,  32000}, 40,   4096},
  {"Llama 2 70B",           {8192, 28672, 80,  32000}, 64,   4096},
  {"Llama 1 7B",            {4096, 11008, 32,  32000}, 32,   2048, 1e4,  0, 1e-6},
  {"Llama 1 13B",           {5120, 13824, 40,  32000}, 40,   2048, 1e4,  0, 1e-6},
  {"Llama 1 30B",           {6656, 17920, 60,  32000}, 52,   2048, 1e4,  0, 1e-6},
  {"Llama 1 65B",           {8192, 22016, 80,  32000}, 64,   2048},
  {"Code Llama 7B",         {4096, 11008, 32,  32016}, 32,  16384, 1e6},
  {"Code Llama 13B",        {5120, 13824, 40,  32016}, 40,  16384, 1e6},
  {"Code Llama 34B",        {8192, 22016, 48,  32000}, 64,  16384, 1e6},
  {"Code Llama 7B Python",  {4096, 11008, 32,  32000}, 32,  16384, 1e6},
  {"Code Llama 13B Python", {5120, 13824, 40,  32000}, 40,  16384, 1e6},
  {"Mistral 7B v0.2",       {4096, 14336, 32,  32000}, 32,  32768, 1e6},
  {"Mistral 7B v0.1",       {4096, 14336, 32,  32000}, 32,  32768, 1e4,  0, 1e-5, 4096},
  {"Mistral 7B v0.3",       {4096, 14336, 32,  32768}, 32,  32768, 1e6},
  {"Llama 3 8B",            {4096, 14336, 32, 128256}, 32,   8192, 5e5},
  {"Llama 3 70B",           {8192, 28672, 80, 128256}, 64,   8192, 5e5},
  {"Llama 3.1 8B",          {4096, 14336, 32, 128256}, 32, 131072, 5e5,  8},
  {"Llama 3.1 or 3.3 70B",  {8192, 28672, 80, 128256}, 64, 131072, 5e5,  8},
  {"Llama 3.2 1B",          {2048,  8192, 16, 128256}, 32, 131072, 5e5, 32},
  {"Llama 3.2 3B",          {3072,  8192, 28, 128256}, 24, 131072, 5e5, 32},
});
// clang-format on

} // namespace

std::vector<KnownModel> findKnownModels(const ModelSizes &shape) {
  std::vector<KnownModel> models;
  for (const KnownModel &model : KnownModels)
    if (model.shape == shape)
      models.push_back(model);
  return models;
}

} // namespace ingot
