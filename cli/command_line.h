#pragma once

#include <span>

namespace decant::cli {

enum class Program {
  decant,
  /// `decant convert` under the name that old scripts call.
  mo,
};

/// Runs a command line, given without the program's name, and returns the exit code.
int execute(Program program, std::span<char*> arguments) noexcept;

}  // namespace decant::cli
