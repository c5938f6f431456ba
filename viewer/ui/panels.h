// Each fills the current ImGui window, or the part of it that it is given.
#pragma once

#include "viewer/ui/widgets.h"

namespace gapscope::viewer {

/// The verdict, the phases, the ledger and the findings of the active side.
void draw_answer(Ui& ui);

/// Every step of a side, stacked by category.
void draw_step_strip(Ui& ui, size_t index, const Box& box);

/// The selected event or range, or else the present step.
void draw_selection(Ui& ui);

void draw_cost_table(Ui& ui);

/// A report's or a diff's tables.
void draw_document(Ui& ui, const render::Document& document);

/// It must have boxes.
void draw_flame(Ui& ui, FlameView& flame);

/// Over the middle of the screen.
void draw_help(Ui& ui);

}  // namespace gapscope::viewer
