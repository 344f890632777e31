ingot_unit_test(IngotReplyTest CallsTest.cpp ConventionsTest.cpp ConversationTest.cpp
                MessagesJsonTest.cpp ReplyTest.cpp RoundTripTest.cpp USES IngotReply)
