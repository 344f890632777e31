// Python's arithmetic, and Jinja's filters of numbers.
#include "runtime/text/jinja/Operations.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace ingot::jinja {
namespace {

int64_t narrowed(__int128_t number) {
  if (number != static_cast<int64_t>(number))
    fail("integers beyond 64 bits are not supported");
  return static_cast<int64_t>(number);
}

int64_t power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  // Beyond 64 only the parity matters, or else it overflows.
  for (exponent = std::min(exponent, 64 + exponent % 2); exponent > 0; --exponent)
    result = narrowed(__int128_t{result} * base);
  return result;
}

int64_t integerArithmetic(std::string_view name, __int128_t left, int64_t right) {
  if (name == "+")
    return narrowed(left + right);
  if (name == "-")
    return narrowed(left - right);
  if (name == "*" || name == "sign")
    return narrowed(left * right);
  if (name == "**")
    return power(static_cast<int64_t>(left), right);
  // Python's remainder has the sign of the divisor.
  const __int128_t remainder = (left % right + right) % right;
  return narrowed(name == "%" ? remainder : (left - remainder) / right);
}

double realArithmetic(std::string_view name, double left, double right) {
  if (name == "+")
    return left + right;
  if (name == "-")
    return left - right;
  if (name == "*" || name == "sign")
    return left * right;
  if (name == "/")
    return left / right;
  if (name == "**")
    return std::pow(left, right);
  double remainder = std::fmod(left, right);
  if (remainder != 0 && (remainder < 0) != (right < 0))
    remainder += right;
  return name == "%" ? std::copysign(remainder, right) : std::round((left - remainder) / right);
}

/// Nothing if Python's int or float would reject the text.
template <typename Number, typename... Base>
std::optional<Number> parseNumber(const Value &text, Base... base) {
  const Value stripped = callMethod("strip", text, {});
  std::string_view digits = stripped.text().view();
  if (digits.starts_with('+') && !digits.starts_with("+-"))
    digits.remove_prefix(1);
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base...);
  if (error == std::errc::invalid_argument || end != digits.end())
    return std::nullopt;
  if (error != std::errc())
    fail("numbers beyond 64 bits are not supported");
  return number;
}

std::optional<double> toReal(const Value &value) {
  if (value.isString())
    return parseNumber<double>(value);
  return value.isNumber() || value.is<Undefined>() ? std::optional(value.real()) : std::nullopt;
}

std::optional<int64_t> toInteger(const Value &value, int64_t base) {
  if (value.isInteger())
    return value.integer();
  if (base < 2 || base > 36)
    fail("the base ", base, " is not supported");
  if (const auto whole =
          value.isString() ? parseNumber<int64_t>(value, static_cast<int>(base)) : std::nullopt)
    return whole;
  const std::optional<double> real = toReal(value);
  if (!real || !std::isfinite(*real))
    return std::nullopt;
  return narrowed(static_cast<__int128_t>(std::clamp(*real, -1e30, 1e30)));
}

Value rounded(const Value &number, int64_t digits, std::string_view method) {
  if (digits < 0 || digits > 100)
    fail("rounding to ", digits, " digits is not supported");
  const double scale = std::pow(10, digits);
  if (method == "ceil" || method == "floor")
    return (method == "ceil" ? std::ceil(number.real() * scale)
                             : std::floor(number.real() * scale)) /
           scale;
  if (method != "common")
    fail("the method of 'round' must be common, ceil or floor");
  if (number.isInteger())
    return number.integer();
  // Through decimal digits, since scaling first would round twice.
  std::array<char, 512> text{};
  double result = number.real();
  const char *end = std::to_chars(text.begin(), text.end(), result, std::chars_format::fixed,
                                  static_cast<int>(digits))
                        .ptr;
  std::from_chars(text.data(), end, result);
  return result;
}

} // namespace

Value arithmetic(std::string_view name, const Value &left, const Value &right) {
  if (!left.isNumber())
    left.refuse(concat("the operator '", name, "'"));
  if (right.real() == 0 && (name == "/" || name == "//" || name == "%"))
    fail("division by zero");
  if (left.isInteger() && right.isInteger() && name != "/" &&
      (name != "**" || right.integer() >= 0))
    return integerArithmetic(name, left.integer(), right.integer());
  return realArithmetic(name, left.real(), right.real());
}

std::optional<Value> applyNumberFilter(std::string_view name, const Value &subject,
                                       const Arguments &arguments) {
  if (name == "int") {
    const std::vector<Value> given = arguments.bind(name, {"default", "base"});
    if (const auto number = toInteger(subject, given[1].isAbsent() ? 10 : given[1].integer()))
      return *number;
    return given[0].is<Undefined>() ? int64_t{0} : given[0];
  }
  if (name == "float") {
    const Value fallback = arguments.bind(name, {"default"})[0];
    if (const auto number = toReal(subject))
      return *number;
    return fallback.is<Undefined>() ? 0.0 : fallback;
  }
  if (name == "abs") {
    arguments.bind(name, {});
    return arithmetic("sign", int64_t{std::signbit(subject.real()) ? -1 : 1}, subject);
  }
  if (name != "round")
    return std::nullopt;
  const std::vector<Value> given = arguments.bind(name, {"precision", "method"});
  return rounded(subject, given[0].isAbsent() ? 0 : given[0].integer(),
                 given[1].isAbsent() ? "common" : given[1].text().view());
}

} // namespace ingot::jinja
