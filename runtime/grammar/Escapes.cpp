#include "runtime/grammar/Escapes.h"

#include "runtime/grammar/StringRules.h"
#include "runtime/support/Error.h"

#include <cctype>

namespace ingot::grammar {
namespace {

/// A surrogate. XGrammar's negated classes take it for a character, the classes of patterns do not,
/// and Utf8State keeps a model from writing it.
constexpr std::string_view StandIn = "\xED\xA0\x80";

const Automaton &escapes() {
  static const Automaton Built = [] {
    size_t steps = 0;
    return Automaton(parsePattern(concat("^", EscapePattern, "$")), steps);
  }();
  return Built;
}

} // namespace

bool Escapes::continues(std::string_view piece) {
  return !piece.empty() && (std::isxdigit(static_cast<uint8_t>(piece[0])) != 0 ||
                            std::string_view("\"\\nrtu").find(piece[0]) != std::string_view::npos);
}

bool Escapes::advance(std::string_view piece, bool keeps) {
  std::optional<size_t> state = open;
  int accepted = 0;
  const auto offer = [&](std::string_view text) {
    const bool fits = matcher.AcceptString(std::string(text));
    accepted += static_cast<int>(fits);
    return fits;
  };
  bool fits = !piece.empty();
  for (size_t size = 0; fits && !piece.empty(); piece.remove_prefix(size)) {
    size = 1;
    if (state) {
      state = escapes().after(*state, static_cast<uint8_t>(piece[0]));
      fits = state.has_value();
      if (fits && escapes().states[*state].accepts)
        state.reset();
    } else if (piece[0] != '\\') {
      size = std::min(piece.find('\\'), piece.size());
      fits = offer(piece.substr(0, size));
    } else if (!offer("\\")) {
      fits = offer(StandIn);
      state = escapes().after(0, '\\');
    }
  }
  if (fits && keeps)
    open = state;
  else if (accepted != 0)
    matcher.Rollback(accepted);
  return fits;
}

} // namespace ingot::grammar
