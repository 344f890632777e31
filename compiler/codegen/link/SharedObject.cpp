#include "compiler/codegen/link/SharedObject.h"

#include "compiler/codegen/link/StageTable.h"
#include "compiler/codegen/object/TemporaryFolder.h"
#include "runtime/support/Error.h"
#include "runtime/support/MappedFile.h"

#include "lld/Common/Driver.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/Signals.h"

#include <cstring>

LLD_HAS_DRIVER(elf)

namespace ingot {
namespace {

using Elf = llvm::object::ELF64LEFile;

template <typename Header>
Header &writable(const Header &header) {
  return const_cast<Header &>(header);
}

/// The offset in the file of a symbol's first byte.
uint64_t offsetOf(const Elf &elf, llvm::StringRef name) {
  const auto sections = cantFail(elf.sections());
  const auto *table =
      llvm::find_if(sections, [](const auto &s) { return s.sh_type == llvm::ELF::SHT_SYMTAB; });
  const llvm::StringRef names = cantFail(elf.getStringTableForSymtab(*table));
  for (const auto &symbol : cantFail(elf.symbols(table)))
    if (cantFail(symbol.getName(names)) == name)
      return symbol.st_value - sections[symbol.st_shndx].sh_addr +
             sections[symbol.st_shndx].sh_offset;
  fail("internal error: the linker dropped ", name.str());
}

} // namespace

SharedObject::SharedObject(const std::vector<std::string> &objects) {
  const TemporaryFolder folder;
  const std::string script = folder.write(
      "weights.ld", concat("SECTIONS { ", WeightsSection.str(), " ALIGN(", WeightsAlignment,
                           ") : { *(", WeightsSection.str(), ") } } INSERT AFTER .bss;"));
  const std::string output = folder.path("model.so");
  std::vector<std::string> words = {"ld.lld", "-shared", "-zdefs", "-znoexecstack", "--threads=1",
                                    "-o",     output,    "-T",     script};
  for (const auto [number, object] : llvm::enumerate(objects))
    words.push_back(folder.write(concat(number, ".o"), object));

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const auto arguments = llvm::map_to_vector(words, [](const std::string &w) { return w.c_str(); });
  // lld applies its --threads to all of LLVM, and the weights are packed after this.
  const llvm::SaveAndRestore threads(llvm::parallel::strategy);
  const int status = lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode;
  // lld leaves handlers that serve one signal only, so two threads that meet a shrunken checkpoint
  // at once would end the process before ours could say why.
  llvm::sys::unregisterHandlers();
  if (status != 0)
    fail("the link failed: ", messages);
  image = MappedFile(output).bytes();
}

uint64_t SharedObject::weightsOffset() const {
  return llvm::alignTo(image.size(), WeightsAlignment);
}

void SharedObject::complete(IngotModelManifest manifest) {
  const Elf elf = cantFail(Elf::create(image));
  manifest.machine = elf.getHeader().e_machine;
  std::memcpy(&image[offsetOf(elf, ManifestSymbol) + NoteHeaderBytes], &manifest, sizeof manifest);
  std::memcpy(&image[offsetOf(elf, ProgramSymbol) + offsetof(IngotProgram, identity)],
              &manifest.identity, sizeof manifest.identity);

  const auto &section = *llvm::find_if(cantFail(elf.sections()), [&](const auto &candidate) {
    return cantFail(elf.getSectionName(candidate)) == WeightsSection;
  });
  const auto segments = cantFail(elf.program_headers());
  const auto &segment = *llvm::find_if(llvm::reverse(segments), [](const auto &candidate) {
    return candidate.p_type == llvm::ELF::PT_LOAD;
  });
  if (segment.p_vaddr != section.sh_addr || segment.p_flags != llvm::ELF::PF_R)
    fail("internal error: the weights are not the last segment");
  writable(section).sh_offset = manifest.weights.offset;
  writable(section).sh_size = manifest.weights.size;
  writable(segment).p_offset = manifest.weights.offset;
  writable(segment).p_filesz = manifest.weights.size;
  writable(segment).p_memsz = manifest.weights.size;
  writable(segment).p_align = WeightsAlignment;
}

} // namespace ingot
