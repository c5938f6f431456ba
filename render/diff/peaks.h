// What a diff says to people of the peak of memory. That is nothing if it hardly changed.
#pragma once

#include <string>
#include <vector>

#include "analyzers/diff/diff.h"
#include "render/document/document.h"

namespace gapscope::render {

/// " The peak of memory on cuda:0 went from 1.20 GB to 2.00 GB.", for the device on which it
/// changed most.
std::string peak_change_phrase(const analyzers::Diff& diff);

Section peak_changes_by_device(const analyzers::Diff& diff);
/// Of the device that the phrase names.
Section peak_changes_by_line(const analyzers::Diff& diff);

/// "+800 MB"
std::string signed_byte_size(int64_t bytes);

}  // namespace gapscope::render
