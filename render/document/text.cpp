#include <fmt/format.h>

#include "base/text.h"
#include "render/document/document.h"
#include "render/document/palette.h"
#include "render/document/text_bar.h"

namespace gapscope::render {
namespace {

constexpr size_t kWidestCell = 44;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }

size_t width_of(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, starts_character));
}

std::string shortened(std::string_view raw, size_t width) {
  std::string text = printable(raw);
  if (width_of(text) <= width) return text;
  size_t end = 0;
  for (size_t characters = 0; characters < width; ++end)
    characters += starts_character(text[end]) ? 1U : 0U;
  return text.substr(0, end - 1) + "…";
}

std::string wrapped_at(size_t width, std::string_view raw, std::string_view first_indent,
                       size_t indent) {
  const std::string text = printable(raw);
  std::string lines(first_indent);
  size_t column = width_of(first_indent);
  for (size_t at = 0; at < text.size();) {
    const std::string_view word = std::string_view(text).substr(at, text.find(' ', at) - at);
    if (at > 0) {
      const bool fits = column + 1 + width_of(word) <= width;
      lines += fits ? " " : fmt::format("\n{:{}}", "", indent);
      column = fits ? column + 1 : indent;
    }
    lines += word;
    column += width_of(word);
    at += word.size() + 1;
  }
  return lines + "\n";
}

class TextWriter {
 public:
  TextWriter(bool colour, size_t width) : colour_(colour), width_(width) {}

  std::string write(const Document& document) {
    out_ = styled(kBold, wrapped(document.headline, "", 0));
    for (const Section& section : document.sections) {
      if (section.rows.empty() && section.paragraphs.empty() && section.warnings.empty()) continue;
      out_ += '\n';
      if (!section.heading.empty()) out_ += styled(kBold, wrapped(section.heading, "", 0));
      write_table(section);
      const size_t indent = section.heading.empty() && section.rows.empty() ? 0 : 2;
      for (const std::string& paragraph : section.paragraphs) {
        out_ += wrapped(paragraph, std::string(indent, ' '), indent);
      }
      for (const std::string& warning : section.warnings)
        out_ += styled(kYellow, wrapped(warning, "Note: ", 6));
    }
    return out_;
  }

 private:
  static constexpr std::string_view kBold = "1";
  static constexpr std::string_view kDim = "2";
  static constexpr std::string_view kYellow = "33";

  [[nodiscard]] std::string wrapped(std::string_view raw, std::string_view first_indent,
                                    size_t indent) const {
    return wrapped_at(width_, raw, first_indent, indent);
  }

  [[nodiscard]] std::string styled(std::string_view style, const std::string& text) const {
    if (!colour_) return text;
    const size_t end = text.find_last_not_of('\n') + 1;
    return fmt::format("\x1b[{}m{}\x1b[0m{}", style, text.substr(0, end), text.substr(end));
  }

  [[nodiscard]] std::string bar(const analyzers::Ledger& parts, int64_t whole_ns) const {
    return text_bar(parts, whole_ns, [&](analyzers::Category category, const std::string& run) {
      // The nearest colour of the 6x6x6 cube, which nearly every terminal has.
      const auto level = [&](unsigned shift) {
        return (((colour_of(category) >> shift) & 0xffU) + 25) / 51;
      };
      return styled(fmt::format("38;5;{}", 16 + 36 * level(16) + 6 * level(8) + level(0)), run);
    });
  }

  void write_table(const Section& section) {
    if (section.rows.empty()) return;
    std::vector<size_t> widths;
    Row headings;
    for (size_t i = 0; i < section.columns.size(); ++i) {
      const Column& column = section.columns[i];
      size_t width = width_of(column.heading);
      for (const Row& row : section.rows)
        width = std::max(width, width_of(printable(row.cells[i])));
      widths.push_back(column.style == Column::Style::bar ? kBarCells
                                                          : std::min(width, kWidestCell));
      headings.cells.push_back(column.heading);
    }
    if (std::ranges::any_of(headings.cells, [](const std::string& h) { return !h.empty(); })) {
      out_ += styled(kDim, line_of(section, widths, headings, false));
    }
    for (const Row& row : section.rows) {
      out_ += line_of(section, widths, row, true);
      if (!row.quote.empty())
        out_ += styled(kDim, fmt::format("        {}\n",
                                         shortened(row.quote, std::max<size_t>(width_, 16) - 8)));
      for (const std::string& note : row.notes) out_ += wrapped(note, "        ", 8);
    }
  }

  [[nodiscard]] std::string line_of(const Section& section, const std::vector<size_t>& widths,
                                    const Row& row, bool draws_bar) const {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string cell = shortened(row.cells[i], widths[i]);
      const std::string padding(widths[i] - width_of(cell), ' ');
      const Column::Style style = section.columns[i].style;
      line += "  ";
      if (style == Column::Style::bar && draws_bar) {
        line += bar(row.bar, section.bar_whole_ns);
      } else {
        line += style == Column::Style::number ? padding + cell : cell + padding;
      }
    }
    return line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }

  bool colour_;
  size_t width_;
  std::string out_;
};

}  // namespace

std::string to_text(const Document& document, bool colour, size_t width) {
  return TextWriter(colour, width).write(document);
}

}  // namespace gapscope::render
