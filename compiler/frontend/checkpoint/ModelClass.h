// Whether a Hugging Face folder holds the language model that its "model_type" names.
#pragma once

#include "compiler/frontend/files/JsonValue.h"

namespace ingot {

struct FamilyEntry;

/// Whether it is a class of transformers such as "LlamaForSequenceClassification".
bool isClassifierClass(const JsonValue &className);
/// Whether config.json names such a class.
bool isClassifier(const JsonValue &config);

/// Refuses any other class that scores a text, such as "BertForTokenClassification". A missing name
/// passes.
void refuseScoringClass(const JsonValue &className);

/// Refuses such a model, going by config.json and by the tensors that are known.
/// A tied embedding would otherwise pass for the head of a model that writes.
void refuseScoringModel(const JsonValue &config, const std::vector<std::string> &tensorNames);

/// Refuses a config whose "auto_map" names code that is not the family's.
void refuseOwnCode(const JsonValue &config, const FamilyEntry &family);

} // namespace ingot
