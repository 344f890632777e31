#include "runner/batch/AnswerFile.h"

#include "runtime/support/FileGuard.h"
#include "runtime/support/FileStamp.h"
#include "runtime/support/OutputFile.h"
#include "runtime/support/Text.h"

#include <nlohmann/json.hpp>

#include <cstring>
#include <fstream>
#include <sys/file.h>
#include <unistd.h>
#include <unordered_map>

namespace ingot::serve {
namespace {

using Json = nlohmann::json;

bool couldStartAnswer(std::string_view text) {
  const std::string start = concat(R"({"id":")", AnswerIdPrefix);
  return text.starts_with(start) || start.starts_with(text);
}

} // namespace

AnswerFile::AnswerFile(std::string given, std::span<const RequestLine> requests)
    : path(std::move(given)), places(requests.size()) {
  // Such as /dev/stdout, whose file is the shell's to open.
  if (path.empty() || isOpenAs(path, STDOUT_FILENO))
    return;
  if (const auto input = inputAt(path); input || isOpenAs(path, STDIN_FILENO))
    fail("cannot write ", path, ": it is an input of this run");
  file = {std::fopen(path.c_str(), "ae"), std::fclose};
  if (!file)
    refuseToWrite();
  isRegular = std::filesystem::is_regular_file(path);
  if (!isRegular)
    return;
  if (flock(fileno(file.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail("another run is writing ", path);
  readEarlier(requests);
  if (ftruncate(fileno(file.get()), static_cast<off_t>(end)) != 0)
    refuseToWrite();
}

void AnswerFile::readEarlier(std::span<const RequestLine> requests) {
  std::unordered_map<std::string_view, size_t> indices;
  for (const RequestLine &request : requests)
    indices.emplace(request.id, indices.size());
  std::ifstream earlier(path, std::ios::binary);
  if (!earlier)
    fail("cannot read ", path, ": ", std::strerror(errno));
  for (std::string line; std::getline(earlier, line); end += line.size() + 1) {
    if (earlier.eof() && couldStartAnswer(line))
      return;
    // Only the top of it matters.
    const Json answer = couldStartAnswer(line)
                            ? Json::parse(
                                  line, [](int depth, auto, Json &) { return depth < 2; }, false)
                            : Json();
    if (!answer.contains("error") || !answer.contains("id") || !answer["id"].is_string())
      fail(path, " holds something else than the answers of a batch, so it stays as it is");
    const bool isError = !answer["error"].is_null();
    const auto found = indices.find(answer["id"].get_ref<const std::string &>());
    if (found == indices.end() && !isError)
      fail(path, " has an answer for ", answer.value("custom_id", Json()).dump(),
           " from another model, or to a line that has since changed; remove that answer, or name "
           "another file");
    if (found == indices.end() || has(found->second))
      continue;
    places[found->second] = {end, line.size() + 1};
    ++answered;
    failed += isError ? 1 : 0;
  }
}

void AnswerFile::add(size_t index, std::string answer, bool isError) {
  answer += '\n';
  if (std::fwrite(answer.data(), 1, answer.size(), file.get()) != answer.size() ||
      std::fflush(file.get()) != 0)
    refuseToWrite();
  places[index] = {end, answer.size()};
  end += answer.size();
  ++answered;
  failed += isError ? 1 : 0;
}

void AnswerFile::finish() {
  if (!isRegular)
    return;
  std::ifstream unordered(path, std::ios::binary);
  OutputFile ordered(path);
  for (const Place &place : places) {
    std::string line(place.size, '\0');
    if (!unordered.seekg(static_cast<std::streamoff>(place.offset))
             .read(line.data(), std::ssize(line)))
      fail(path, " was changed during the run");
    ordered.append(line);
  }
  ordered.commit();
}

void AnswerFile::refuseToWrite() const {
  fail("cannot write ", path.empty() ? "to the standard output" : path, ": ", std::strerror(errno));
}

} // namespace ingot::serve
