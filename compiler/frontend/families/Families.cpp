#include "compiler/frontend/families/Families.h"

#include <array>

namespace ingot {
namespace {

constexpr std::array Families = {
#define INGOT_FAMILY(Name) &Name##Family,
#include "compiler/frontend/families/Families.def"
#undef INGOT_FAMILY
};

constexpr std::string_view OnlyAssists =
    ", which only drafts for a Gemma 4 model; name it with --assistant beside that model";

} // namespace

const FamilyEntry &findFamily(const JsonValue &modelType) {
  if (const std::string type = modelType.string();
      type.starts_with("gemma4") && type.ends_with("_assistant"))
    modelType.refuse("is ", quote(type), OnlyAssists);
  std::vector<std::string_view> known;
  for (const FamilyEntry *family : Families)
    for (const std::string_view name : family->modelTypes)
      if (known.emplace_back(name) == modelType.string())
        return *family;
  modelType.refuse("is ", quote(modelType.string()), ", which is not implemented; Ingot has ",
                   listed(known));
}

const FamilyEntry &findGgufFamily(std::string_view architecture, const std::string &origin) {
  if (architecture == "gemma4-assistant")
    fail(origin, ": 'general.architecture' is ", quote(architecture), OnlyAssists);
  std::vector<std::string_view> known;
  for (const FamilyEntry *family : Families)
    if (!family->ggufArchitecture.empty() &&
        known.emplace_back(family->ggufArchitecture) == architecture)
      return *family;
  fail(origin, ": 'general.architecture' is ", quote(architecture),
       ", which is not implemented; Ingot has ", listed(known));
}

} // namespace ingot
