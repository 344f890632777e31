// Gives a checkpoint its head, and the task that goes with it. These come between the config and
// the tensors.
#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/frontend/files/JsonValue.h"

namespace ingot {

class Family;

/// For a head that takes one row for each text: has the model or the engine pool its states so.
void poolForHead(Checkpoint &checkpoint, uint32_t pooling);

/// The labels of a config.json, in the order of their ids.
std::vector<std::string> readLabels(const JsonValue &config);
/// As transformers names those that have no names.
std::vector<std::string> numberedLabels(int64_t count);

/// `config` is that of transformers, and may be missing.
void makeClassifier(Checkpoint &checkpoint, const Family &family, std::vector<std::string> labels,
                    const JsonValue &config);

/// Leaves the model without logits, so that it only embeds.
void makeEmbedder(Checkpoint &checkpoint);

/// For an encoder whose checkpoint does not say how it pools.
void assumeMeanPooling(Checkpoint &checkpoint);

} // namespace ingot
