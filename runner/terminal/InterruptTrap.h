#pragma once

#include <csignal>

namespace ingot::runner {

/// While it lives, Ctrl-C is noted instead of ending the program.
class InterruptTrap {
public:
  InterruptTrap() {
    interrupted = 0;
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = 1; };
    action.sa_flags = SA_RESTART;
    sigaction(SIGINT, &action, &previous);
  }
  InterruptTrap(const InterruptTrap &) = delete;
  InterruptTrap &operator=(const InterruptTrap &) = delete;
  ~InterruptTrap() { sigaction(SIGINT, &previous, nullptr); }

  bool hasSprung() const { return interrupted != 0; }

private:
  static inline volatile std::sig_atomic_t interrupted = 0;
  struct sigaction previous{};
};

} // namespace ingot::runner
