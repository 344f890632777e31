#include "runner/batch/RequestLines.h"

#include "runner/request/JsonBody.h"
#include "runtime/support/Digest.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

#include <map>

namespace ingot::serve {
namespace {

/// Files that were joined may each have brought a byte-order mark.
std::string_view trimmed(std::string_view line) {
  constexpr std::string_view Blanks = " \t\r";
  line = withoutByteOrderMark(line);
  line.remove_prefix(std::min(line.find_first_not_of(Blanks), line.size()));
  return line.substr(0, line.find_last_not_of(Blanks) + 1);
}

/// Throws Refusal. `taken` has each custom_id so far.
void readRequest(std::string_view text, std::set<std::string> &taken, RequestLine &line) {
  if (text.size() > limits::MaxBodyBytesWithImages)
    throw Refusal(413, concat("the line has more than ", limits::MaxBodyBytesWithImages, " bytes"));
  const JsonBody json(text, "the line");
  if (!json.root().is_object())
    throw Refusal(400, "the line must be a JSON object with custom_id, url and body");
  Fields fields(json.root(), "");
  // The error goes without it, so that no custom_id has two answers.
  if (const std::string &id = fields.text("custom_id"); !taken.insert(id).second)
    refuse("custom_id", "is ", quote(id), ", as in an earlier line");
  line.customId = fields.text("custom_id");
  fields.allowOnly("method", R"(["POST", "post"])");
  line.url = fields.text("url");
  Fields body = fields.inner("body");
  body.allowOnly("stream", "[false]");
  line.body = json.spell(body.json());
  fields.refuseUnread();
}

} // namespace

std::vector<RequestLine> readRequestLines(std::string_view text, uint64_t modelIdentity) {
  std::vector<RequestLine> lines;
  std::set<std::string> taken;
  std::map<uint64_t, size_t> repeats;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
    const std::string_view request = trimmed(whole);
    if (request.empty())
      continue;
    const uint64_t digest = digestOf(request);
    RequestLine &line = lines.emplace_back(RequestLine{
        number, concat(AnswerIdPrefix, std::hex,
                       digestOf(concat(modelIdentity, " ", digest, " ", repeats[digest]++)))});
    try {
      readRequest(request, taken, line);
    } catch (const Refusal &refusal) {
      line.fault = refusal.what();
    }
  }
  return lines;
}

} // namespace ingot::serve
