#include "runner/batch/Batch.h"

#include "runner/JobProgress.h"
#include "runner/batch/AnswerFile.h"
#include "runner/service/Service.h"
#include "runtime/support/FileGuard.h"

#include <future>

namespace ingot::serve {
namespace {

using namespace runner;

/// Enough to fill the steps: more only take memory for their caches.
constexpr size_t RequestsAtOnce = 64;

/// A request from a line, whose response is kept.
class LineExchange final : public Exchange {
public:
  LineExchange(const RequestLine &line, const std::atomic<bool> &isStopping)
      : line(line), isStopping(isStopping) {}

  std::string peer() const override { return ""; }
  void readHead() override {}
  std::string_view method() const override { return "POST"; }
  std::string_view path() const override { return line.url; }
  std::string_view header(std::string_view) const override { return ""; }
  void readBody(const std::function<void(std::string_view)> &receive) override {
    receive(line.body);
  }
  void addHeader(std::string_view, std::string_view) override {}
  void respond(int given, const HttpHeaders &, std::string_view text) override {
    body = text;
    status = given;
  }
  void begin(const HttpHeaders &) override { isBegun = true; }
  void write(std::string_view bytes) override {
    // A client would hold this, and not the server.
    const Meter paused(nullptr);
    body += bytes;
  }
  void end(std::string_view lastBytes) override {
    write(lastBytes);
    status = 200;
  }
  bool hasBegun() const override { return isBegun; }
  bool isAbandoned() override { return isStopping; }

  /// 0 unless the response is whole.
  int status = 0;
  std::string body;

private:
  const RequestLine &line;
  const std::atomic<bool> &isStopping;
  bool isBegun = false;
};

/// `response` is JSON, and `fault` is empty for an answer.
std::string answerJson(const RequestLine &line, const std::string &response, const char *code,
                       const std::string &fault) {
  return concat(R"({"id":)", literal(line.id), R"(,"custom_id":)",
                line.customId ? literal(*line.customId) : "null", R"(,"response":)", response,
                R"(,"error":)",
                fault.empty() ? "null"
                              : concat(R"({"code":)", literal(code), R"(,"message":)",
                                       literal(fault), R"(,"line":)", line.number, "}"),
                "}");
}

class BatchRun {
public:
  BatchRun(std::span<const RequestLine> lines, AnswerFile &answers, ModelHost &models,
           MemoryPool &memory)
      : lines(lines), answers(answers), models(models),
        service({.origins = {{}, "", false}, .stop = [] {}}, models, memory),
        progress("answered", lines.size(), "requests", answers.count()) {}

  void run() {
    std::vector<std::future<void>> workers(
        std::min(RequestsAtOnce, lines.size() - answers.count()));
    for (std::future<void> &worker : workers)
      worker = std::async(std::launch::async, [this] { work(); });
    for (std::future<void> &worker : workers)
      worker.get();
  }

private:
  void work() try {
    for (size_t index = 0; !isStopping && (index = next++) < lines.size();)
      if (!answers.has(index))
        answer(index);
  } catch (...) {
    isStopping = true;
    throw;
  }

  void answer(size_t index) {
    const RequestLine &line = lines[index];
    if (!line.fault.empty()) {
      record(index, answerJson(line, "null", "invalid_line", line.fault), /*isError=*/true);
      return;
    }
    for (auto pause = std::chrono::milliseconds(10 + index % 50); !isStopping;
         std::this_thread::sleep_for(pause)) {
      LineExchange exchange(line, isStopping);
      service.answer(exchange);
      // These are no faults of the request, and a later run can answer it.
      checkInputs();
      models.checkEngine();
      if (isStopping)
        return;
      if (exchange.status == 503 || exchange.status == 0)
        throw OutOfMemory(concat("out of memory at line ", line.number));
      // The other requests hold what this one needs, until they end.
      if (exchange.status == 429)
        continue;
      const std::string response =
          concat(R"({"status_code":)", exchange.status, R"(,"request_id":)",
                 literal(randomId("req_")), R"(,"body":)", exchange.body, "}");
      const std::string fault =
          exchange.status == 200 ? "" : Json::parse(exchange.body)["error"]["message"];
      record(index, answerJson(line, response, "request_refused", fault), !fault.empty());
      return;
    }
  }

  void record(size_t index, std::string answer, bool isError) {
    const std::scoped_lock lock(mutex);
    answers.add(index, std::move(answer), isError);
    progress.show(answers.count());
  }

  std::span<const RequestLine> lines;
  AnswerFile &answers;
  ModelHost &models;
  Service service;
  JobProgress progress;
  std::mutex mutex;
  std::atomic<size_t> next = 0;
  std::atomic<bool> isStopping = false;
};

} // namespace

void runBatch(const IngotModel &model, const FrontendOptions &common, std::string_view requests,
              const BatchOptions &options) {
  const std::vector<RequestLine> lines = readRequestLines(requests, infoOf(model).identity);
  if (lines.empty())
    fail("-m batch needs requests, one on each line of -f FILE or of the standard input");
  economizeMemory();
  HostOptions hosting{.common = common};
  if (options.batchSize != 0)
    hosting.batchSize = options.batchSize;
  const auto borrow = [&] {
    return std::shared_ptr<const IngotModel>(&model, [](const IngotModel *) {});
  };
  const Catalog catalog({{.name = options.modelName, .open = borrow}}, hosting);
  // It outlives the model's engine, but is sized after its KV cache.
  std::optional<MemoryPool> memory;
  ModelHost models(catalog, nullptr);
  memory.emplace(MemoryPool::usualSize(catalog.takesImages()));

  AnswerFile answers(options.outputPath, lines);
  if (answers.count() != 0)
    note("note: ", options.outputPath, " has ", answers.count(), " of the ", lines.size(),
         " answers already");
  BatchRun(lines, answers, models, *memory).run();
  answers.finish();
  note("answered ", lines.size(), " requests",
       answers.errors() == 0 ? "" : concat(", ", answers.errors(), " of them with an error"));
}

} // namespace ingot::serve
