#include "compiler/frontend/hub/HubSettings.h"

#include "runtime/support/Error.h"
#include "runtime/support/MappedFile.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cstdlib>

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// The first of these variables that is set and not empty.
std::string variable(std::initializer_list<const char *> names, const std::string &fallback = {}) {
  for (const char *name : names)
    if (const char *value = std::getenv(name); value != nullptr && *value != '\0')
      return value;
  return fallback;
}

bool isSet(std::initializer_list<const char *> names) {
  const std::string value = lowerCase(variable(names));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

fs::path place(std::initializer_list<const char *> names, const fs::path &fallback) {
  const std::string value = variable(names, fallback.string());
  return value.starts_with("~/") ? variable({"HOME"}, "~") + value.substr(1) : value;
}

/// The libcurl that a wheel carries knows nothing of the distribution that it runs on.
std::string systemCertificates() {
  for (const char *bundle : {
           "/etc/ssl/certs/ca-certificates.crt",                // Debian, Ubuntu, Arch, Gentoo
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora, RHEL, Amazon Linux
           "/etc/ssl/ca-bundle.pem",                            // SUSE
           "/etc/ssl/cert.pem",                                 // Most others
       })
    if (std::error_code ignored; fs::is_regular_file(bundle, ignored))
      return bundle;
  return "";
}

void readToken(const fs::path &file, HubSettings &settings) {
  std::string &token = settings.token;
  settings.tokenOrigin = variable({"HF_TOKEN"}).empty() ? "HUGGING_FACE_HUB_TOKEN" : "HF_TOKEN";
  token = variable({settings.tokenOrigin.c_str()});
  if (std::error_code ignored; token.empty() && is_regular_file(file, ignored)) {
    settings.tokenOrigin = file.string();
    token = readTextFile(file);
  }
  constexpr const char *Blanks = " \t\r\n";
  token.erase(token.find_last_not_of(Blanks) + 1);
  token.erase(0, token.find_first_not_of(Blanks));
  if (std::ranges::any_of(token, [](unsigned char letter) { return std::isgraph(letter) == 0; }))
    fail("the Hugging Face token, from ", settings.tokenOrigin,
         ", has spaces or other characters that no token has");
}

} // namespace

fs::path userCacheFolder() { return place({"XDG_CACHE_HOME"}, "~/.cache"); }

HubSettings HubSettings::fromEnvironment() {
  const fs::path home = place({"HF_HOME"}, userCacheFolder() / "huggingface");
  HubSettings settings{
      .cache = place({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
      .endpoint = variable({"HF_ENDPOINT"}, "https://huggingface.co"),
      .withholdsToken = isSet({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}),
      .certificates =
          variable({"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}, systemCertificates()),
      .timeoutSeconds = std::clamp(
          std::strtol(variable({"HF_HUB_DOWNLOAD_TIMEOUT"}).c_str(), nullptr, 10), 0L, 86400L),
      .offline = isSet({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
      .showProgress = !isSet({"HF_HUB_DISABLE_PROGRESS_BARS"})};
  if (!settings.withholdsToken)
    readToken(place({"HF_TOKEN_PATH"}, home / "token"), settings);
  if (settings.timeoutSeconds == 0)
    settings.timeoutSeconds = 30;
  if (settings.cache.string().starts_with("~/"))
    fail("there is no place for downloads: set HOME or HF_HOME");
  settings.cache = absolute(settings.cache);
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);
  return settings;
}

} // namespace ingot
