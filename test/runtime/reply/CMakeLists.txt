ingot_unit_test(IngotReplyTest ConventionsTest.cpp ConversationTest.cpp MessagesJsonTest.cpp
                ReplyTest.cpp USES IngotReply)
