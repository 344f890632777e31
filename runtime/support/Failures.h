// The kinds of refusal that the C API tells apart. ingot.h describes the status of each.
#pragma once

#include "runtime/support/Error.h"

namespace ingot {

class InvalidArgument : public Error {
public:
  using Error::Error;
};

class Unsupported : public Error {
public:
  using Error::Error;
};

class TooLong : public Error {
public:
  using Error::Error;
};

class BadModel : public Error {
public:
  using Error::Error;
};

template <typename Kind, typename... Parts>
[[noreturn]] void failAs(const Parts &...parts) {
  throw Kind(concat(parts...));
}

/// Calls `work`, and makes a refusal of no particular kind one of this kind.
template <typename Kind, typename Work>
decltype(auto) refusingAs(Work work) {
  try {
    return work();
  } catch (const Error &error) {
    if (typeid(error) != typeid(Error))
      throw;
    throw Kind(error.what());
  }
}

} // namespace ingot
