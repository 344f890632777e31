#include "runner/Api.h"
#include "runner/JobProgress.h"
#include "runner/terminal/Modes.h"
#include "runner/terminal/Npy.h"
#include "runner/terminal/Prompt.h"
#include "runtime/support/OutputFile.h"
#include "runtime/support/Terminal.h"

#include <algorithm>

namespace ingot::runner {
namespace {

/// Empty ones count, so that a row of the result has the number of its line.
std::vector<IngotString> linesOf(std::string_view text) {
  std::vector<IngotString> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    lines.push_back({line.data(), line.size() - (line.ends_with('\r') ? 1 : 0)});
  }
  return lines;
}

void reportCuts(const std::vector<uint32_t> &cut) {
  const auto wasCut = [](uint32_t tokens) { return tokens != 0; };
  if (const auto first = std::ranges::find_if(cut, wasCut); first != cut.end())
    tell(concat("note: cut ", std::ranges::count_if(cut, wasCut), " of ", cut.size(),
                " texts to the model's length; the first is line ", first - cut.begin() + 1,
                ", which lost ", *first, " tokens"));
}

} // namespace

void writeEmbeddings(const IngotModel &model, const FrontendOptions &common,
                     const EmbedOptions &options) {
  if (options.outputPath.empty())
    fail("-m embed needs -o FILE.npy");
  FrontendOptions source = common;
  source.defaultPrompt.clear();
  const std::string text = promptText(source);
  const std::vector<IngotString> lines = linesOf(text);
  if (lines.empty())
    fail("-m embed needs texts, one on each line of -f FILE or of the standard input");

  Session session(model, common, options.batchSize);
  OutputFile output(options.outputPath);
  const size_t width = infoOf(model).hidden_size;
  std::vector<float> vectors(std::max<size_t>(lines.size() * width, 1));
  std::vector<uint32_t> cut(lines.size());
  {
    JobProgress progress("embedded", lines.size(), "texts");
    const IngotTextOptions how{.size = sizeof how,
                               .flags = truncationFlags(options.truncates),
                               .prompt_name =
                                   options.promptName ? options.promptName->c_str() : nullptr,
                               .cut_tokens = cut.data(),
                               .progress =
                                   [](void *context, size_t done) {
                                     static_cast<JobProgress *>(context)->show(done);
                                     return 0;
                                   },
                               .progress_context = &progress};
    const IngotStatus status =
        ingot_embed(session.handle(), lines.data(), lines.size(), &how, vectors.data());
    if (status == INGOT_TOO_LONG && !options.truncates.value_or(false))
      fail(ingot_last_error(), " (--truncate)");
    check(status);
  }
  output.append(npyHeader(lines.size(), width));
  output.append({reinterpret_cast<const char *>(vectors.data()), vectors.size() * sizeof(float)});
  output.commit();
  reportCuts(cut);
  session.reportProfile();
}

} // namespace ingot::runner
