#include "runner/Api.h"
#include "runner/terminal/Modes.h"
#include "runner/terminal/Npy.h"
#include "runtime/support/OutputFile.h"
#include "runtime/support/TokenIds.h"

namespace ingot::runner {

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
  output.append(npyHeader(ids.size(), vocabSize));
  session.finish([&](const IngotEvent &event) {
    output.append({reinterpret_cast<const char *>(event.logits), vocabSize * sizeof(float)});
  });
  output.commit();
  session.reportProfile();
}

} // namespace ingot::runner
