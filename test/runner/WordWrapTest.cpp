#include "runner/terminal/WordWrap.h"

#include <gtest/gtest.h>

namespace ingot::runner {
namespace {

std::string wrapped(std::string_view text, size_t column = 0) {
  WordWrap wrap(10, column);
  const std::string start = wrap.push(text);
  return start + wrap.finish();
}

TEST(WordWrap, BreaksBetweenWords) {
  EXPECT_EQ(wrapped("one two three four five"), "one two\nthree four\nfive");
  EXPECT_EQ(wrapped("one two", 5), "one\ntwo");
  EXPECT_EQ(wrapped("a\n\n  béé déé ff"), "a\n\n  béé déé\nff");
  EXPECT_EQ(wrapped("a 一二三四五六"), "a 一二三四\n五六");
}

TEST(WordWrap, LeavesCodeAndLongWordsWhole) {
  EXPECT_EQ(wrapped("```c\nint a = b + c;\n```\none two three"),
            "```c\nint a = b + c;\n```\none two\nthree");
  EXPECT_EQ(wrapped("at https://a.example/b/c/d is"), "at\nhttps://a.example/b/c/d is");
  EXPECT_EQ(WordWrap().push("one two three"), "one two three");
}

TEST(WordWrap, ThePiecesOfAStreamMakeNoDifference) {
  const std::string text = "one two three four\tfive\nsix";
  WordWrap wrap(10);
  std::string shown;
  for (const char &character : text)
    shown += wrap.push({&character, 1});
  EXPECT_EQ(shown + wrap.finish(), wrapped(text));
}

} // namespace
} // namespace ingot::runner
