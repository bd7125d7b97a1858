#pragma once

#include <span>

#include "decant/backends/cpu/plan/plan.h"

namespace decant::cpu {

// Gives each of the plan's arena buffers an offset, such that buffers that are in use at the same
// step do not overlap. The exception: buffer i takes the place of `overwritable[i]`, if the first
// step that uses the one is the last that uses the other.
void lay_out_arena(Plan& plan, std::span<const int> overwritable);

}  // namespace decant::cpu
