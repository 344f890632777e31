ingot_library(IngotReply
  CallFormats.cpp
  Conventions.cpp
  Conversation.cpp
  HarmonyParser.cpp
  JsonCalls.cpp
  LiteralCalls.cpp
  Logprobs.cpp
  Messages.cpp
  Parts.cpp
  Reply.cpp
  ReplyForm.cpp
  Syntax.cpp
  TaggedParser.cpp
  Tools.cpp
  XmlCalls.cpp
  USES IngotText)
