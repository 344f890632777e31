ingot_library(IngotImage
  DataUrl.cpp
  Decode.cpp
  Gif.cpp
  Image.cpp
  Jpeg.cpp
  Layouts.cpp
  Orientation.cpp
  Patches.cpp
  Png.cpp
  Resize.cpp
  Settings.cpp
  Webp.cpp
  USES IngotCodecs IngotSupport nlohmann_json::nlohmann_json)
