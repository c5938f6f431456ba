// Small things that the panels share. ImGui reads "%" and "##" in most strings, so all text from a
// trace goes through these, which never give it a meaning.
#pragma once

#include <map>

#include "viewer/model/session.h"
#include "viewer/ui/theme.h"

namespace gapscope::viewer {

struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  [[nodiscard]] float width() const { return right - left; }
  [[nodiscard]] float height() const { return bottom - top; }
  [[nodiscard]] ImVec2 top_left() const { return {left, top}; }
  [[nodiscard]] ImVec2 bottom_right() const { return {right, bottom}; }
  [[nodiscard]] bool holds(ImVec2 point) const {
    return point.x >= left && point.x < right && point.y >= top && point.y < bottom;
  }
};

/// What the panels draw from and act on.
struct Ui {
  Session& session;
  Theme theme;
  /// Where the last frame drew the things that can be clicked.
  std::map<std::string, Box> landmarks;
};

/// Goes with the ledger of any part of a sampled run.
constexpr std::string_view kEstimateNote =
    "The host's shares are estimated from the samples of similar stretches of time.";

Box last_item_box();

/// Takes `size` of the window, and tells where that is.
Box reserve(ImVec2 size);

void fill(const Box& box, ImU32 colour);

float width_of(const ImFont* font, std::string_view text);

/// One line, centred in the box's height, and ending in an ellipsis if it is too long.
void draw_text(const Box& box, const ImFont* font, ImU32 colour, std::string_view text);
void draw_text_right(const Box& box, const ImFont* font, ImU32 colour, std::string_view text);

/// Items of the current window: one line, and lines that wrap at its edge.
void label(std::string_view text, ImFont* font = nullptr, ImU32 colour = kInk);
void label_right(std::string_view text, ImU32 colour = kInk);
void paragraph(std::string_view text, ImFont* font = nullptr, ImU32 colour = kInk);
/// One line that is cut to the width that is left.
void fitted_label(std::string_view text, const ImFont* font, ImU32 colour = kInk);

/// The categories side by side, as shares of `whole_ns`.
void draw_ledger_bar(const Box& box, const analyzers::Ledger& ledger, int64_t whole_ns);

/// A name, a bar in the categories' colours, its share of `whole_ns`, and its time over `count`.
void draw_share_row(const Theme& theme, const Box& row, std::string_view name,
                    const analyzers::Ledger& part, int64_t whole_ns, int64_t count);

/// A row for each category that matters, with its time divided by `count`. Returns the one that
/// was clicked. With no `landmark`, none can be.
std::optional<analyzers::Category> ledger_rows(Ui& ui, const analyzers::Ledger& ledger,
                                               int64_t count, std::string_view landmark = {});

/// A heading, lines under it, and perhaps a ledger with its times divided by `count`.
void tooltip(Ui& ui, std::string_view heading, const std::vector<std::string>& lines,
             const analyzers::Ledger& ledger = {}, int64_t count = 1);

}  // namespace gapscope::viewer
