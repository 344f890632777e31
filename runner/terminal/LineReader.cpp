#include "runner/terminal/LineReader.h"

#include <cerrno>
#include <clocale>
#include <cstdio>
#include <histedit.h>
#include <iostream>
#include <unistd.h>
#include <utility>

#include "runtime/support/Encoding.h"
#include "runtime/support/Text.h"

namespace ingot::runner {
namespace {

/// In this mode a terminal puts marks around what is pasted.
constexpr const char *MarkPastes = "\x1b[?2004h";
constexpr const char *StopMarkingPastes = "\x1b[?2004l";
constexpr std::wstring_view PasteEnd = L"\x1b[201~";

/// Adds a paste to the line as text, its line breaks and tabs included.
unsigned char insertPaste(EditLine *editor, wint_t /*key*/) {
  std::wstring text;
  wchar_t previous = 0;
  for (wchar_t next = 0; !text.ends_with(PasteEnd); previous = next) {
    if (el_wgetc(editor, &next) != 1)
      return CC_ERROR;
    if (previous != L'\r' || next != L'\n')
      text += next == L'\r' ? L'\n' : next;
  }
  text.resize(text.size() - PasteEnd.size());
  el_winsertstr(editor, text.c_str());
  return CC_REFRESH;
}

FILE *screen() { return isatty(STDOUT_FILENO) ? stdout : stderr; }

void setMode(const char *code) {
  if (const char *terminal = std::getenv("TERM"); terminal && std::string_view(terminal) == "dumb")
    return;
  std::fputs(code, screen());
  std::fflush(screen());
}

} // namespace

LineReader::LineReader() {
  if (!isatty(STDIN_FILENO))
    return;
  // libedit drops the bytes that the locale cannot decode, and models read UTF-8.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  // Prompts are no results, so they stay out of a redirected output.
  editor = el_init("ingot", stdin, screen(), stderr);
  pastLines = history_init();
  if (!editor || !pastLines)
    throw std::bad_alloc();
  HistEvent event;
  history(pastLines, &event, H_SETSIZE, 1000);
  char *(*const promptOf)(EditLine *) = [](EditLine *line) {
    void *reader = nullptr;
    el_get(line, EL_CLIENTDATA, &reader);
    return static_cast<LineReader *>(reader)->currentPrompt.data();
  };
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_PROMPT, promptOf);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, history, pastLines);
  el_set(editor, EL_SIGNAL, 1);
  el_wset(editor, EL_ADDFN, L"ingot-paste", L"Insert a pasted block", insertPaste);
  el_set(editor, EL_BIND, "\x1b[200~", "ingot-paste", nullptr);
  el_source(editor, nullptr);
}

LineReader::~LineReader() {
  if (!editor)
    return;
  el_end(editor);
  history_end(pastLines);
}

std::optional<std::string> LineReader::read(std::string prompt) {
  currentPrompt = std::move(prompt);
  std::optional<std::string> line = editor ? edit() : readPiped();
  if (line && line->ends_with('\r'))
    line->pop_back();
  return line;
}

std::optional<std::string> LineReader::readPiped() {
  std::string line;
  if (!std::getline(decoded ? *decoded : std::cin, line))
    return std::nullopt;
  if (!std::exchange(atStart, false))
    return line;
  if (!isWideText(line))
    return std::string(withoutByteOrderMark(line));
  // The byte that ended this line may be half of any character.
  if (!std::cin.eof())
    line.append("\n").append(std::istreambuf_iterator<char>(std::cin), {});
  decoded.emplace(decodeText(std::move(line), "the standard input"));
  return readPiped();
}

std::optional<std::string> LineReader::edit() {
  while (true) {
    int count = 0;
    setMode(MarkPastes);
    errno = 0;
    const char *typed = el_gets(editor, &count);
    const bool interrupted = errno == EINTR;
    setMode(StopMarkingPastes);
    if (typed) {
      std::string line = typed;
      if (line.ends_with('\n'))
        line.pop_back();
      HistEvent event;
      if (!line.empty())
        history(pastLines, &event, H_ENTER, line.c_str());
      return line;
    }
    std::fputc('\n', stderr);
    if (!interrupted)
      return std::nullopt;
  }
}

} // namespace ingot::runner
