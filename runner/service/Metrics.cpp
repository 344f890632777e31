#include "runner/service/Metrics.h"

namespace ingot::serve {
namespace {

void describe(std::ostream &out, std::string_view name, std::string_view type,
              std::string_view help) {
  out << "# HELP " << name << ' ' << help << "\n# TYPE " << name << ' ' << type << '\n';
}

} // namespace

void Metrics::Histogram::add(double seconds) {
  for (size_t bucket = 0; bucket < Bounds.size(); ++bucket)
    within[bucket] += seconds <= Bounds[bucket] ? 1 : 0;
  ++count;
  sum += seconds;
}

void Metrics::Histogram::print(std::ostream &out, std::string_view name,
                               std::string_view help) const {
  describe(out, name, "histogram", help);
  for (size_t bucket = 0; bucket < Bounds.size(); ++bucket)
    out << name << "_bucket{le=\"" << Bounds[bucket] << "\"} " << within[bucket] << '\n';
  out << name << "_bucket{le=\"+Inf\"} " << count << '\n'
      << name << "_sum " << std::to_string(sum) << '\n'
      << name << "_count " << count << '\n';
}

void Metrics::countResponse(int status) {
  const std::scoped_lock lock(mutex);
  ++responses[status];
}

void Metrics::countFirstToken(double seconds) {
  const std::scoped_lock lock(mutex);
  firstToken.add(seconds);
}

void Metrics::countNewToken() {
  const std::scoped_lock lock(mutex);
  ++tokens.newTokens;
}

void Metrics::countCompletion(const Usage &usage, double seconds) {
  const std::scoped_lock lock(mutex);
  tokens.promptTokens += usage.promptTokens;
  tokens.reusedTokens += usage.reusedTokens;
  duration.add(seconds);
}

std::string Metrics::render(const ModelHost::Statistics &models, size_t connections,
                            const MemoryPool &memory) const {
  std::ostringstream out;
  const auto print = [&](std::string_view name, uint64_t value, std::string_view help) {
    describe(out, name, name.ends_with("_total") ? "counter" : "gauge", help);
    out << name << ' ' << value << '\n';
  };
  const Dispatcher::Statistics &statistics = models.engines;
  const IngotEngineInfo &engine = statistics.engine;
  const size_t running = engine.unfinished_requests - engine.waiting_requests;
  print("ingot_requests_running", running, "Choices that are in the batch.");
  print("ingot_requests_waiting", statistics.unfinishedChoices - running,
        "Choices that wait for room.");
  print("ingot_kv_blocks", engine.kv_blocks, "Blocks of the KV cache.");
  print("ingot_kv_blocks_free", engine.free_kv_blocks, "Blocks that no request holds.");
  print("ingot_kv_blocks_reusable", engine.reusable_kv_blocks, "Free blocks that keep a prefix.");
  print("ingot_preemptions_total", engine.preemptions, "Times that a request gave up its blocks.");
  print("ingot_steps_total", statistics.steps, "Batches run.");
  print("ingot_image_views_total", engine.image_views, "Tiles and images that a tower has read.");
  print("ingot_models_loaded", models.loadedModels, "Models in memory.");
  print("ingot_model_loads_total", models.loads, "Times that a model was loaded.");
  print("ingot_connections", connections, "Open connections.");
  print("ingot_request_memory_bytes", memory.bytesInUse(), "Held by requests, beside the cache.");
  print("process_resident_memory_bytes", ProcessMemory::now().resident,
        "Resident memory, with the weights.");

  const std::scoped_lock lock(mutex);
  print("ingot_prompt_tokens_total", tokens.promptTokens, "Prompt tokens of finished requests.");
  print("ingot_prompt_tokens_reused_total", tokens.reusedTokens, "Those found in the cache.");
  print("ingot_generated_tokens_total", tokens.newTokens, "Tokens generated.");
  firstToken.print(out, "ingot_time_to_first_token_seconds", "From a request to its first token.");
  duration.print(out, "ingot_request_duration_seconds", "From a request to its last token.");
  describe(out, "ingot_responses_total", "counter", "By status; 499 means that the client left.");
  for (const auto &[status, count] : responses)
    out << "ingot_responses_total{status=\"" << status << "\"} " << count << '\n';
  return out.str();
}

} // namespace ingot::serve
