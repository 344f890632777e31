#include "compiler/frontend/hub/Blob.h"

#include "compiler/frontend/hub/ProgressBar.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/support/MappedFile.h"
#include "runtime/support/OutputFile.h"
#include "runtime/support/Quantities.h"

#include <array>
#include <cstring>
#include <fstream>
#include <memory>
#include <openssl/evp.h>

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view HexDigits = "0123456789abcdef";
constexpr uint64_t RangeBytes = uint64_t{1} << 30;

std::string digest(const EVP_MD *algorithm, std::string_view prefix, std::string_view bytes) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  std::array<unsigned char, EVP_MAX_MD_SIZE> sum{};
  unsigned length = 0;
  if (EVP_DigestInit(context.get(), algorithm) != 1 ||
      EVP_DigestUpdate(context.get(), prefix.data(), prefix.size()) != 1 ||
      EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()) != 1 ||
      EVP_DigestFinal(context.get(), sum.data(), &length) != 1)
    fail("OpenSSL cannot compute ", EVP_MD_get0_name(algorithm));
  std::string text;
  for (unsigned i = 0; i < length; ++i)
    text += {HexDigits[sum[i] >> 4], HexDigits[sum[i] & 15]};
  return text;
}

bool isIntact(const RemoteFile &remote, const fs::path &path) {
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();
  if (isHexadecimal(remote.etag, 64))
    return digest(EVP_sha256(), "", bytes) == remote.etag;
  if (isHexadecimal(remote.etag, 40))
    return digest(EVP_sha1(), concat("blob ", bytes.size(), '\0'), bytes) == remote.etag;
  return remote.size == 0 || bytes.size() == remote.size;
}

HttpResponse appendRest(const HubSettings &settings, const RemoteFile &file,
                        const fs::path &partial, ProgressBar &progress) {
  std::ofstream output(partial, std::ios::binary | std::ios::app);
  const auto checkOutput = [&] {
    if (!output.flush())
      fail("cannot write ", partial.string(), ": ", std::strerror(errno));
  };
  checkOutput();
  uint64_t done = file_size(partial);
  if (file.size != 0 && done >= file.size)
    return {.status = 200};

  uint64_t total = file.size;
  bool isFirstPiece = true;
  const auto receive = [&](const HttpResponse &response, std::string_view bytes) {
    if (isFirstPiece && response.status != 206)
      resize_file(partial, done = 0);
    if (isFirstPiece && total == 0)
      total = done + std::strtoull(response.header("content-length").c_str(), nullptr, 10);
    isFirstPiece = false;
    if (file.size != 0 && done + bytes.size() > file.size)
      fail(settings.endpoint, " sends more of ", file.name, " than the ", file.size,
           " bytes that it announced");
    output << bytes;
    checkOutput();
    progress.update(done += bytes.size(), total);
  };
  // The end of a range counts as a transfer that ended early, and so the next is asked for.
  const uint64_t length = file.needsRanges() ? std::min(file.size - done, RangeBytes) : 0;
  HttpResponse response =
      send(settings, {.path = file.path, .receive = receive, .offset = done, .length = length});
  if (response.status == 416) // Nothing lies beyond what we have.
    return {.status = 200};
  if (response.succeeded() && done < file.size)
    response.failure = "the transfer ended early";
  return response;
}

} // namespace

bool RemoteFile::needsRanges() const { return size > limits::MaxHubResponseBytes; }

bool isHexadecimal(std::string_view text, size_t length) {
  return text.size() == length && text.find_first_not_of(HexDigits) == std::string_view::npos;
}

HttpResponse downloadBlob(const HubSettings &settings, const RemoteFile &file,
                          const fs::path &blob) {
  const fs::path partial = blob.string() + ".incomplete";
  const uint64_t present = exists(partial) ? file_size(partial) : 0;
  if (const uint64_t room = fs::space(blob.parent_path()).available; file.size > present + room)
    fail("cannot download ", file.name, ": it needs ", describeBytes(file.size - present), ", and ",
         settings.cache.string(), " has ", describeBytes(room),
         " free; HF_HOME selects another place");
  // What an earlier run left may be damaged, so a wrong digest earns one fresh start.
  for (int round = 0; round < 2; ++round) {
    ProgressBar progress(file.name, settings.showProgress);
    HttpResponse response = withRetries([&] {
      // A broken transfer that got further than any before it does not count as a failed attempt.
      for (uint64_t furthest = exists(partial) ? file_size(partial) : 0;;) {
        HttpResponse attempt = appendRest(settings, file, partial, progress);
        if (!attempt.isTransient() || file_size(partial) <= furthest)
          return attempt;
        furthest = file_size(partial);
      }
    });
    if (!response.succeeded())
      return response;
    if (isIntact(file, partial)) {
      syncFile(partial);
      fs::rename(partial, blob);
      return response;
    }
    fs::remove(partial);
  }
  return {.failure = "what arrived does not have the digest that the hub announced"};
}

} // namespace ingot
