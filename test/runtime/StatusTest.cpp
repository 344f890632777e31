#include "runtime/text/TokenizerCompiler.h"
#include "test/runtime/ApiFixture.h"

#include <cmath>
#include <numbers>

namespace ingot::test {
namespace {

using Status = Api;

TEST_F(Status, OfAModel) {
  IngotModel *model = nullptr;
  const std::string bytes = fake::Model().bytes();
  EXPECT_EQ(ingot_model_open("absent.so", nullptr, &model), INGOT_BAD_MODEL);
  EXPECT_EQ(ingot_model_open(folder.write("cut.so", bytes.substr(0, bytes.size() - 1)).c_str(),
                             nullptr, &model),
            INGOT_BAD_MODEL);
  EXPECT_EQ(ingot_model_open(nullptr, nullptr, &model), INGOT_INVALID_ARGUMENT);

  ASSERT_EQ(ingot_model_open(folder.write("whole.so", bytes).c_str(), nullptr, &model), INGOT_OK);
  IngotChat *chat = nullptr;
  EXPECT_EQ(ingot_chat_create(model, &chat), INGOT_UNSUPPORTED);
  ingot_model_close(model);
}

TEST_F(Status, OfARequest) {
  ASSERT_EQ(start(), INGOT_OK);
  EXPECT_EQ(submit(Ids(info().max_positions + 1)), INGOT_TOO_LONG);
  EXPECT_EQ(submit({-1}), INGOT_INVALID_ARGUMENT);
}

TEST_F(Status, OfAChat) {
  IngotModel *model =
      openHostedModel({.tokenizer = compileTokenizerFile(INGOT_FIXTURES "/tokenizers/llama2.bin"),
                       .chatTemplate = "{{ raise_exception('No') }}"},
                      nullptr);
  IngotChat *chat = nullptr;
  IngotTokens *tokens = nullptr;
  ASSERT_EQ(ingot_chat_create(model, &chat), INGOT_OK);
  EXPECT_EQ(ingot_chat_add(chat, "narrator", "", 0), INGOT_INVALID_ARGUMENT);
  EXPECT_OK(ingot_chat_add(chat, "assistant", "", 0));
  EXPECT_EQ(ingot_chat_render(chat, &tokens), INGOT_INVALID_ARGUMENT);

  const std::string_view halfRight = R"([{"role": "user", "content": "a"}, {"role": "user"}])";
  EXPECT_EQ(ingot_chat_add_json(chat, halfRight.data(), halfRight.size()), INGOT_INVALID_ARGUMENT);
  EXPECT_EQ(ingot_chat_add_from(chat, chat, 1, 1), INGOT_INVALID_ARGUMENT);
  EXPECT_OK(ingot_chat_add_from(chat, chat, 0, 1));
  IngotMessage message{.size = sizeof message};
  EXPECT_OK(ingot_chat_message(chat, 1, &message));
  EXPECT_STREQ(message.role, "assistant");
  EXPECT_OK(ingot_chat_message(chat, 2, &message));
  EXPECT_EQ(message.role, nullptr);
  IngotChatOptions options{.size = sizeof options, .tools = "["};
  EXPECT_EQ(ingot_chat_configure(chat, &options), INGOT_INVALID_ARGUMENT);
  options.tools = R"([{"type": "function", "function": {"name": "f"}}])";
  EXPECT_OK(ingot_chat_configure(chat, &options));
  EXPECT_EQ(ingot_chat_render(chat, &tokens), INGOT_UNSUPPORTED);
  options.flags = 1 << 30;
  EXPECT_EQ(ingot_chat_configure(chat, &options), INGOT_UNSUPPORTED);
  ingot_chat_destroy(chat);
  ingot_model_close(model);
}

TEST(Logprobs, AreNormalisedAndOrdered) {
  const float logTwo = std::numbers::ln2_v<float>;
  const float logits[] = {logTwo, std::log(5.0F), 0, logTwo};
  float logprob = 0;
  IngotTokenScore best[5];
  EXPECT_OK(ingot_logprobs(logits, 4, 2, &logprob, best, 3));
  EXPECT_NEAR(std::exp(logprob), 0.1, 1e-6);
  EXPECT_NEAR(std::exp(best[0].logprob), 0.5, 1e-6);
  EXPECT_EQ((Ids{best[0].token, best[1].token, best[2].token}), (Ids{1, 0, 3}));
  EXPECT_EQ(ingot_logprobs(logits, 4, 4, &logprob, nullptr, 0), INGOT_INVALID_ARGUMENT);
  EXPECT_EQ(ingot_logprobs(logits, 4, 0, &logprob, best, 5), INGOT_INVALID_ARGUMENT);
}

} // namespace
} // namespace ingot::test
