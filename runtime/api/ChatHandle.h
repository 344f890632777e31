#pragma once

#include "runtime/api/Boundary.h"
#include "runtime/reply/Conversation.h"

struct IngotChat {
  std::shared_ptr<const ingot::api::Model> model;
  ingot::reply::Conversation conversation;
  /// What the caller's pointers are into.
  mutable std::string lentText;
  mutable std::vector<IngotString> lentImages;
};
