ingot_unit_test(IngotReplyTest ConversationTest.cpp ReplyTest.cpp USES IngotReply)
