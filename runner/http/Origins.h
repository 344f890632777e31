// Which web pages may use the server. Any page can make its visitor's browser send requests to a
// loopback or a private address, and can read the answers too if it points a name of its own there.
#pragma once

#include "runner/http/Exchange.h"

#include <string>

namespace ingot::serve {

/// As browsers spell it, such as "https://app.example", or "*". Fails if the text is neither.
std::string canonicalOrigin(std::string_view text);

class Origins {
public:
  /// `allowed` are canonical. `ownName` is what the server was told to listen on.
  Origins(std::vector<std::string> allowed, std::string ownName, bool isLoopback);

  /// Throws Refusal for a foreign page, or gives the response the headers that an allowed one
  /// needs.
  void admit(Exchange &exchange) const;
  /// Answers a browser that asks what an allowed page may send. False for any other request.
  bool answerPreflight(Exchange &exchange) const;

private:
  bool isAllowed(const std::string &origin) const;
  bool isKnownHost(const std::string &host) const;

  std::vector<std::string> allowed;
  std::string ownName;
  bool isLoopback;
};

} // namespace ingot::serve
