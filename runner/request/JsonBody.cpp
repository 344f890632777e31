#include "runner/request/JsonBody.h"

#include "runtime/support/Limits.h"

#include <map>

namespace ingot::serve {
namespace {

void empty(Json &value) {
  if (!value.is_structured())
    return;
  for (Json &inner : value)
    empty(inner);
  value.clear();
}

class Builder : public Json::json_sax_t {
public:
  Builder(Json &root, std::unordered_map<const Json *, size_t> &places, const char *what)
      : next(&root), places(places), what(what) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(int64_t value) override { return put(value); }
  bool number_unsigned(uint64_t value) override { return put(value); }
  bool number_float(double value, const std::string &) override { return put(value); }
  bool string(std::string &value) override { return put(value); }
  bool binary(binary_t &) override { return false; }
  bool start_object(size_t) override { return enter(Json::object()); }
  bool start_array(size_t) override { return enter(Json::array()); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string &name) override {
    next = &(*open.back())[name];
    empty(*next);
    places[next] = members++;
    return true;
  }

  bool parse_error(size_t, const std::string &, const Json::exception &error) override {
    // Its message begins with an id in brackets, and may quote the whole body.
    const std::string_view message = error.what();
    throw Refusal(400, concat(what, " is not valid JSON:", message.substr(message.find(' '), 200)));
  }

private:
  bool put(Json value) {
    if (!open.empty() && open.back()->is_array())
      next = &open.back()->emplace_back();
    *next = std::move(value);
    return true;
  }

  bool enter(Json container) {
    if (open.size() == limits::MaxRequestJsonDepth)
      throw Refusal(400, concat(what, " is nested more than ", open.size(), " deep"));
    put(std::move(container));
    open.push_back(next);
    return true;
  }

  bool leave() {
    open.pop_back();
    return true;
  }

  /// The lists and objects that have yet to end, outermost first.
  std::vector<Json *> open;
  Json *next;
  std::unordered_map<const Json *, size_t> &places;
  size_t members = 0;
  const char *what;
};

} // namespace

JsonBody::Tree::~Tree() { empty(root); }

JsonBody::JsonBody(std::string_view text, const char *what) {
  Builder builder(tree.root, places, what);
  Json::sax_parse(text, &builder);
}

std::string JsonBody::spell(const Json &value) const {
  if (!value.is_structured())
    return value.dump();
  std::string text;
  const auto append = [&](const std::string &item) {
    text.append(text.empty() ? "" : ", ").append(item);
  };
  if (value.is_array()) {
    for (const Json &item : value)
      append(spell(item));
    return "[" + text + "]";
  }
  std::map<size_t, Json::const_iterator> members;
  for (auto member = value.begin(); member != value.end(); ++member)
    members.emplace(places.at(&*member), member);
  for (const auto &[place, member] : members)
    append(Json(member.key()).dump() + ": " + spell(*member));
  return "{" + text + "}";
}

} // namespace ingot::serve
