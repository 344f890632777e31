find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

ingot_library(IngotHub
  Blob.cpp Denial.cpp Download.cpp ExportCache.cpp Fingerprint.cpp Http.cpp Hub.cpp HubName.cpp
  HubSettings.cpp Preflight.cpp ProgressBar.cpp Repository.cpp
  USES IngotCheckpoint IngotRuntime CURL::libcurl OpenSSL::Crypto)
