#pragma once

#include "runner/models/ModelHost.h"
#include "runner/request/Response.h"

#include <array>

namespace ingot::serve {

/// Counts for /metrics. Any thread may use it.
class Metrics {
public:
  /// For a client that left before its answer was complete; the number is nginx's.
  static constexpr int Abandoned = 499;

  void countResponse(int status);
  void countFirstToken(double seconds);
  void countNewToken();
  void countCompletion(const Usage &usage, double seconds);

  /// In Prometheus's text format.
  std::string render(const ModelHost::Statistics &models, size_t connections,
                     const MemoryPool &memory) const;

private:
  struct Histogram {
    static constexpr std::array Bounds = {0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0};

    void add(double seconds);
    void print(std::ostream &out, std::string_view name, std::string_view help) const;

    std::array<uint64_t, Bounds.size()> within{};
    uint64_t count = 0;
    double sum = 0;
  };

  mutable std::mutex mutex;
  std::map<int, uint64_t> responses;
  Usage tokens;
  Histogram firstToken;
  Histogram duration;
};

} // namespace ingot::serve
