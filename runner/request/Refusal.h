#pragma once

#include "runtime/support/Error.h"

namespace ingot::serve {

/// Why a request is not served. The client gets it as an error in its protocol's form.
class Refusal : public Error {
public:
  Refusal(int status, const std::string &message, std::string parameter = "", std::string code = "")
      : Error(message), status(status), parameter(std::move(parameter)), code(std::move(code)) {}

  int status;
  std::string parameter;
  std::string code;
};

/// The client has closed its connection, or has stopped reading from it.
class ClientGone : public std::exception {};

} // namespace ingot::serve
