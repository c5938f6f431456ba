#include "cli/screen.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <sstream>

// Its header defines a macro for each of a terminal's hundreds of features.
extern "C" int setupterm(const char* name, int file, int* problem);

namespace gapscope::cli {
namespace {

void draw_line(int row, const std::string& text, chtype style) {
  std::wstring wide(text.size(), L'\0');
  const size_t count = std::mbstowcs(wide.data(), text.c_str(), wide.size());
  wide.resize(count <= wide.size() ? count : 0);
  int fitting = 0;
  for (int columns = 0; const wchar_t character : wide) {
    columns += std::max(0, wcwidth(character));
    if (columns > COLS) break;
    ++fitting;
  }
  attr_set(style, 0, nullptr);
  if (fitting > 0) mvaddnwstr(row, 0, wide.c_str(), fitting);
}

}  // namespace

bool Screen::is_available() {
  // They would override the terminal's own size, also after it has changed.
  unsetenv("LINES");
  unsetenv("COLUMNS");
  int problem = 0;
  return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 &&
         setupterm(nullptr, STDOUT_FILENO, &problem) == OK && tigetstr("cup") != nullptr;
}

Screen::Screen() {
  std::setlocale(LC_CTYPE, "C.UTF-8");  // as all our text is
  initscr();
  cbreak();
  noecho();
  curs_set(0);
}

Screen::~Screen() { endwin(); }

render::ScreenSize Screen::size() {
  return {static_cast<size_t>(COLS), static_cast<size_t>(std::max(LINES - 1, 1))};
}

void Screen::draw(const std::string& text, const std::string& status) {
  erase();
  std::istringstream lines(text);
  int row = 0;
  for (std::string line; std::getline(lines, line); ++row)
    draw_line(row, line, line.starts_with(' ') ? A_NORMAL : A_BOLD);
  if (row < LINES) draw_line(LINES - 1, status, A_DIM);
  refresh();
}

Screen::Input Screen::take_input() {
  timeout(0);
  switch (getch()) {
    case 'q':
    case 'Q': return Input::quit;
    case KEY_RESIZE: return Input::resized;
    default: return Input::none;
  }
}

}  // namespace gapscope::cli
