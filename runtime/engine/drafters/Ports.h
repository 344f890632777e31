// Checks of the entry "guess", which either kind of a model's own drafter makes.
#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/support/Failures.h"

namespace ingot {

[[noreturn]] inline void refuseDrafter() {
  failAs<BadModel>("the model is damaged: its drafter does not fit it");
}

inline size_t drafterPort(std::optional<size_t> port) {
  if (!port)
    refuseDrafter();
  return *port;
}

/// It must take and give states of the model's `width`.
inline void checkDrafter(const ModelShape &own, const ModelShape &model, uint32_t width) {
  const Port &input = own.inputs[drafterPort(own.findInput(names::States))];
  if (input.width != width || input.limit != 0 || own.widthOf(names::States) != width ||
      own.vocabSize != model.vocabSize || !own.hasLogits() || own.stateBytes != 0)
    refuseDrafter();
}

} // namespace ingot
