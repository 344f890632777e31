#include "runner/Api.h"
#include "runner/Modes.h"
#include "runtime/support/TokenIds.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <unistd.h>

namespace ingot::runner {
namespace fs = std::filesystem;
namespace {

/// Version 1.0 of the .npy format, whose data start at a multiple of 64 bytes.
std::string npyHeader(size_t rows, size_t columns) {
  constexpr std::string_view Magic("\x93NUMPY\x01\x00", 8);
  constexpr size_t Total = 128;
  std::string header =
      concat(Magic, static_cast<char>(Total - Magic.size() - 2), '\0',
             "{'descr': '<f4', 'fortran_order': False, 'shape': (", rows, ", ", columns, "), }");
  header.resize(Total - 1, ' ');
  return header + '\n';
}

/// A file that appears under its name only once it is whole. A pipe or device is written directly.
class OutputFile {
public:
  explicit OutputFile(const fs::path &path)
      : target(path), isDirect(fs::exists(path) && !fs::is_regular_file(path)) {
    if (!isDirect)
      target = fs::weakly_canonical(path);
    written = isDirect ? target : fs::path(concat(target.string(), ".", getpid(), ".partial"));
    stream.open(written, std::ios::binary);
    checkStream();
  }
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile() {
    if (!isDirect)
      unlink(written.c_str());
  }

  void write(const void *data, size_t size) {
    stream.write(static_cast<const char *>(data), static_cast<std::streamsize>(size));
    checkStream();
  }

  void commit() {
    stream.close();
    checkStream();
    if (!isDirect)
      fs::rename(written, target);
  }

private:
  void checkStream() const {
    if (!stream)
      fail("cannot write ", target.string(), ": ", std::strerror(errno));
  }

  fs::path target;
  bool isDirect;
  fs::path written;
  std::ofstream stream;
};

} // namespace

void writeLogits(const IngotModel &model, const FrontendOptions &common,
                 const LogitsOptions &options) {
  if (options.tokensPath.empty() || options.outputPath.empty())
    fail("-m logits needs --tokens FILE and -o FILE.npy");
  const std::vector<int32_t> ids = readIds(options.tokensPath);
  Session session(model, common, options.batchSize);
  try {
    session.submit(ids, {.flags = INGOT_REQUEST_SCORE});
  } catch (const Error &error) {
    fail(options.tokensPath, ": ", error.what());
  }

  const size_t vocabSize = infoOf(model).vocab_size;
  OutputFile output(options.outputPath);
  const std::string header = npyHeader(ids.size(), vocabSize);
  output.write(header.data(), header.size());
  session.finish(
      [&](const IngotEvent &event) { output.write(event.logits, vocabSize * sizeof(float)); });
  output.commit();
  session.reportProfile();
}

} // namespace ingot::runner
