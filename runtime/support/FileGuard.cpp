#include "runtime/support/FileGuard.h"

#include "runtime/support/Error.h"
#include "runtime/support/FileStamp.h"
#include "runtime/support/Terminal.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <fcntl.h>
#include <unistd.h>

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::array Crashes = {SIGBUS, SIGSEGV, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
constexpr std::array Interruptions = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU, SIGXFSZ};

/// Null unless the program is guarded.
const char *messagePrefix = nullptr;
std::array<struct sigaction, NSIG> previousActions;

/// It only grows, so that a signal handler may search it at any time.
template <typename Item>
class Record {
public:
  template <typename... Arguments>
  void add(const Arguments &...arguments) {
    if (!messagePrefix)
      return;
    Node *node = new Node{Item(arguments...), newest.load()};
    while (!newest.compare_exchange_weak(node->next, node)) {
    }
  }

  template <typename Predicate>
  Item *find(Predicate matches) const {
    for (Node *node = newest; node; node = node->next)
      if (matches(node->item))
        return &node->item;
    return nullptr;
  }

private:
  struct Node {
    Item item;
    Node *next;
  };

  std::atomic<Node *> newest = nullptr;
};

struct Watch {
  Watch(const fs::path &path, int descriptor) : stamp(descriptor, printable(path.string())) {}

  bool hasChanged() {
    // Another thread may have closed the descriptor in between.
    if (isOpen && stamp.isStale() && isOpen)
      changed = true;
    return changed;
  }

  FileStamp stamp;
  std::atomic<bool> isOpen = true;
  std::atomic<bool> changed = false;
};

Record<fs::path> inputs;
Record<Watch> watches;
Record<fs::path> partials;
std::atomic<bool> recordsInputs = false;

void removePartials() {
  partials.find([](const fs::path &path) {
    unlink(path.c_str());
    return false;
  });
}

void onSignal(int number, siginfo_t *info, void * /*context*/) {
  const bool isCrash = std::ranges::count(Crashes, number) != 0;
  if (isCrash)
    exitIfInputChanged();
  removePartials();
  sigaction(number, &previousActions[number], nullptr);
  // A faulting instruction runs again, which shows a debugger or a sanitizer the real fault.
  if (!isCrash || number == SIGTRAP || info->si_code <= 0)
    raise(number);
}

void trap(int number) {
  struct sigaction action{};
  action.sa_sigaction = onSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(number, nullptr, &previousActions[number]);
  if (previousActions[number].sa_handler != SIG_IGN)
    sigaction(number, &action, nullptr);
}

} // namespace

void guardFiles(const char *prefix) {
  messagePrefix = prefix;
  recordsInputs = true;
  std::ranges::for_each(Crashes, trap);
  std::ranges::for_each(Interruptions, trap);
}

void noteInput(const fs::path &path) {
  if (recordsInputs)
    inputs.add(path);
}

std::optional<fs::path> inputAt(const fs::path &path) {
  std::error_code ignored;
  const fs::path *input =
      inputs.find([&](const fs::path &each) { return equivalent(each, path, ignored); });
  return input ? std::optional(*input) : std::nullopt;
}

void watchInput(const fs::path &path, int descriptor) {
  noteInput(path);
  if (recordsInputs)
    watches.add(path, descriptor);
}

void unwatchInput(int descriptor) {
  if (Watch *watch = watches.find(
          [&](const Watch &each) { return each.isOpen && each.stamp.descriptor == descriptor; })) {
    watch->hasChanged();
    watch->isOpen = false;
  }
}

void watchInput(const fs::path &path) {
  // Whoever reads the file reports a failure to open it.
  if (const int descriptor = recordsInputs ? open(path.c_str(), O_PATH | O_CLOEXEC) : -1;
      descriptor >= 0)
    watchInput(path, descriptor);
}

void closeRecordOfInputs() { recordsInputs = false; }

const std::string *changedInput() {
  const Watch *watch = watches.find([](Watch &each) { return each.hasChanged(); });
  return watch ? &watch->stamp.complaint : nullptr;
}

void checkInputs() {
  if (const std::string *complaint = changedInput())
    fail(*complaint);
}

void exitIfInputChanged() {
  const std::string *complaint = changedInput();
  if (!complaint)
    return;
  static std::atomic_flag isEnding;
  while (isEnding.test_and_set()) // Another thread came first, and is about to exit.
    pause();
  removePartials();
  for (const std::string_view part :
       std::array<std::string_view, 3>{messagePrefix, *complaint, "\n"})
    std::ignore = write(STDERR_FILENO, part.data(), part.size());
  _exit(2);
}

void removeOnSignal(const fs::path &partial) { partials.add(partial); }

} // namespace ingot
