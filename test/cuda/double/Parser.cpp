#include "runtime/support/Error.h"
#include "test/cuda/double/Program.h"
#include "test/cuda/double/Tiles.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace ingot::ptx {
namespace {

using Words = std::vector<std::string>;

constexpr size_t MostSharedBytes = size_t{48} << 10;

Words split(std::string_view text, std::string_view separators) {
  Words words;
  for (size_t begin = text.find_first_not_of(separators); begin != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, begin);
    words.emplace_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return words;
}

std::vector<Type> typesAmong(const Words &words) {
  std::vector<Type> types;
  for (const std::string &word : words) {
    if (word == "pred")
      types.push_back({'p', 1});
    else if (word == "bf16")
      types.push_back({'h', 16});
    else if (std::string_view("bsuf").find(word[0]) != std::string_view::npos && word.size() > 1 &&
             word.find_first_not_of("0123456789", 1) == std::string::npos)
      types.push_back({word[0], static_cast<unsigned>(std::stoi(word.substr(1)))});
  }
  return types;
}

/// Floats are written as their bits, after 0f or 0d.
uint64_t numberOf(const std::string &word) {
  if (word.starts_with("0f") || word.starts_with("0d"))
    return std::stoull(word.substr(2), nullptr, 16);
  return std::stoull(word, nullptr, 0);
}

Kind kindOf(const Instruction &instruction) {
  static const std::map<std::string, Kind> ByName = {
      {"ld", Kind::Load},    {"st", Kind::Store},    {"bra", Kind::Branch},
      {"ret", Kind::Return}, {"bar", Kind::Barrier}, {"shfl", Kind::Shuffle}};
  static const std::map<std::string, Kind> ByForm = {
      {"cp.async.cg.shared.global ", Kind::CopyAsync},
      {"cp.async.commit_group", Kind::CommitCopies},
      {"cp.async.wait_group ", Kind::AwaitCopies},
      {"cp.async.bulk.prefetch.L2.global ", Kind::Prefetch},
      {"atom.acq_rel.gpu.global.inc.u32 ", Kind::Count},
      {"vote.sync.ballot.b32 ", Kind::Vote},
      {"griddepcontrol.wait", Kind::AwaitKernels},
      {"griddepcontrol.launch_dependents", Kind::Hint},
      {"bar.warp.sync ", Kind::Hint},
      {"mma.", Kind::MultiplyTiles}};
  for (const auto &[form, kind] : ByForm)
    if (instruction.text.starts_with(form))
      return kind;
  const std::string &name = instruction.words[0];
  if (name == "wmma" && instruction.has("m16n16k16") && !instruction.has("store"))
    return instruction.has("load") ? Kind::LoadFragment : Kind::MultiplyFragments;
  const auto found = ByName.find(name);
  return found == ByName.end() || instruction.has("param") ? Kind::Compute : found->second;
}

class Parser {
public:
  std::map<std::string, Kernel> parse(std::string_view text) {
    std::string statement;
    for (const std::string &whole : split(text, "\n")) {
      // What only a cubin for dependent launch has is checked too.
      constexpr std::string_view Dependent = "\t// sm_90: ";
      const std::string line = whole.starts_with(Dependent) ? whole.substr(Dependent.size())
                                                            : whole.substr(0, whole.find("//"));
      const Words words = split(line, " \t,;()");
      if (words.empty() || (statement.empty() && readLine(words)))
        continue;
      // An instruction may take several lines, and a line may hold several.
      for (const char c : line) {
        if (c == ';')
          readStatement(std::exchange(statement, ""));
        else if (!statement.empty() || std::string_view(" \t{}").find(c) == std::string_view::npos)
          statement += c == '\t' ? ' ' : c;
      }
    }
    return std::move(kernels);
  }

private:
  /// Reads a line that is no instruction.
  bool readLine(const Words &words) {
    const std::string &first = words[0];
    if (first == ".visible" && words[1] == ".entry") {
      kernel = {.name = words[2]};
      registers = {{"_", kernel.registerCount++},
                   {"%tid.x", ThreadX},
                   {"%ctaid.x", BlockX},
                   {"%ctaid.y", BlockY},
                   {"%ctaid.z", BlockZ}};
    } else if (first == ".param") {
      kernel.parameters.push_back(registers[words.back()] = kernel.registerCount++);
    } else if (first == ".maxntid") {
      kernel.mostThreads = std::stoi(words[1]);
    } else if (first == ".shared") {
      const Words parts = split(words.back(), "[]");
      sharedSizes[parts.at(0)] = std::stoul(parts.at(1));
    } else if (first == ".extern" && words[1] == ".shared") {
      sharedSizes[split(words.back(), "[]").at(0)] = 0;
    } else if (first.ends_with(':')) {
      labels[first.substr(0, first.size() - 1)] = std::ssize(kernel.code);
    } else if (first == "}" && words.size() == 1) {
      finishKernel();
    } else {
      return first == ".version" || first == ".target" || first == ".address_size" ||
             first == ".minnctapersm" || first == ".pragma" || first == ".reg";
    }
    return true;
  }

  /// The manual says that such a store takes the low bits, but ptxas converts the value.
  void refuseNarrowStoresOfFloats() const {
    std::set<Register> floats;
    for (const Instruction &each : kernel.code)
      if (each.kind == Kind::Compute && each.types.front().kind == 'f' &&
          each.types.front().bits == 32)
        floats.insert(each.outputs.front());
    for (const Instruction &each : kernel.code)
      if (each.kind == Kind::Store && each.types.back().bits < 32 &&
          floats.contains(each.inputs.back()))
        fail(kernel.name, " stores a part of a float's register: ", each.text);
  }

  void finishKernel() {
    refuseNarrowStoresOfFloats();
    for (const auto &[number, label] : std::exchange(branches, {}))
      kernel.code[number].offset = labels.at(label);
    const size_t declared = std::reduce(kernel.sharedBytes.begin(), kernel.sharedBytes.end());
    if (declared > MostSharedBytes)
      fail(kernel.name, " declares more than ", MostSharedBytes, " bytes of shared memory");
    kernel.mostDynamicBytes = MostSharedBytes - declared;
    const std::string name = kernel.name;
    kernels[name] = std::move(kernel);
  }

  Register registerOf(const std::string &word) {
    const auto [entry, isNew] = registers.try_emplace(word, kernel.registerCount);
    if (!isNew)
      return entry->second;
    if (const auto shared = sharedSizes.find(word); shared != sharedSizes.end()) {
      kernel.sharedBytes.push_back(shared->second);
      kernel.constants[entry->second] = kernel.sharedBytes.size() << SharedWindowBits;
    } else if (std::isdigit(word[0]) || word[0] == '-') {
      kernel.constants[entry->second] = numberOf(word);
    } else if (word.find_first_of(".|!") != std::string::npos) {
      fail("the operand ", word, " is not modelled");
    }
    return kernel.registerCount++;
  }

  void readStatement(const std::string &text) {
    if (text.starts_with(".reg"))
      return;
    Instruction instruction{.text = text};
    Words operands = split(text, " ,{}");
    if (text[0] == '@') {
      instruction.guardValue = text[1] != '!';
      instruction.guard = registerOf(operands[0].substr(instruction.guardValue ? 1 : 2));
      operands.erase(operands.begin());
    }
    instruction.words = split(operands[0], ".");
    instruction.types = typesAmong(instruction.words);
    instruction.kind = kindOf(instruction);
    instruction.isShared = instruction.has("shared");
    instruction.isReadOnly = instruction.has("nc");
    kernel.startsEarly |= instruction.kind == Kind::AwaitKernels;
    const std::string rest = text.substr(text.find(operands[0]) + operands[0].size());
    operands.erase(operands.begin());
    if (instruction.kind == Kind::Branch)
      branches[kernel.code.size()] = operands.at(0);
    else if (!operands.empty())
      readOperands(instruction, operands, rest);
    complete(instruction);
    kernel.code.push_back(std::move(instruction));
  }

  void readOperands(Instruction &instruction, const Words &operands, const std::string &text) {
    const size_t start = text.find_first_not_of(' ');
    size_t outputs = text[start] == '{' ? split(text.substr(0, text.find('}')), " ,{").size() : 1;
    if (instruction.kind == Kind::Store || instruction.kind == Kind::Barrier ||
        instruction.words[0] == "cp")
      outputs = 0;
    for (const std::string &operand : operands) {
      const Words parts = split(operand, "[+]");
      if (parts.size() > 1)
        (instruction.inputs.empty() ? instruction.offset : instruction.sourceOffset) =
            static_cast<int64_t>(numberOf(parts[1]));
      (instruction.outputs.size() < outputs ? instruction.outputs : instruction.inputs)
          .push_back(registerOf(parts[0]));
    }
  }

  static void complete(Instruction &instruction) {
    const Kind kind = instruction.kind;
    const bool isAccess = kind == Kind::Load || kind == Kind::Store || kind == Kind::LoadFragment;
    if ((isAccess && !instruction.isShared && !instruction.has("global")) ||
        (kind == Kind::Shuffle && !instruction.has("bfly")) ||
        (kind == Kind::Barrier && !instruction.has("sync")) ||
        (kind == Kind::Compute && instruction.offset != 0))
      fail("not modelled: ", instruction.text);
    if (instruction.words[0] == "mov" && instruction.inputs.size() > 1)
      instruction.kind = Kind::Pack;
    else if (instruction.words[0] == "mov" && instruction.outputs.size() > 1)
      instruction.kind = Kind::Unpack;
    else if (kind == Kind::Compute)
      chooseArithmetic(instruction);
    else if (kind == Kind::MultiplyTiles)
      checkTiles(instruction);
  }

  std::map<std::string, Kernel> kernels;
  std::map<std::string, size_t> sharedSizes;
  std::map<std::string, int64_t> labels;
  Kernel kernel;
  std::map<std::string, Register> registers;
  std::map<size_t, std::string> branches;
};

} // namespace

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(words, modifier) != words.end();
}

std::map<std::string, Kernel> parse(std::string_view text) { return Parser().parse(text); }

} // namespace ingot::ptx
