// Usage: score-chat MODEL.so [BATCH_ROWS LOGITS]
// Reads a list of messages from each line, and prints its prompt's ids, with -1 for an image's. The
// file LOGITS gets the floats of every position.
#include "runner/Api.h"

#include <fstream>
#include <iostream>

using namespace ingot::runner;

int main(int argc, char **argv) try {
  const ModelHandle model = openModel(argv[1], {});
  std::optional<Session> session;
  std::ofstream logits;
  if (argc > 3) {
    session.emplace(*model, FrontendOptions(), std::stoi(argv[2]));
    logits.open(argv[3], std::ios::binary);
  }
  for (std::string line; std::getline(std::cin, line);) {
    const auto chat = create(ingot_chat_destroy, ingot_chat_create, model.get());
    check(ingot_chat_add_json(chat.get(), line.data(), line.size()));
    const auto prompt = create(ingot_tokens_destroy, ingot_chat_render, chat.get());
    for (const int32_t id : idsOf(prompt))
      std::cout << std::max(id, -1) << ' ';
    std::cout << '\n';
    if (!session)
      continue;
    session->submit(*prompt, {.flags = INGOT_REQUEST_SCORE});
    session->finish([&](const IngotEvent &event) {
      logits.write(reinterpret_cast<const char *>(event.logits),
                   std::streamsize{sizeof(float)} * infoOf(*model).vocab_size);
    });
  }
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 2;
}
