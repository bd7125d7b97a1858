#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "decant/api/options.h"

// The flags of mo and ovc. The command, Python and C++ all read them here.

namespace decant {

/// What a command line asks for.
struct Conversion {
  std::string input_model;
  std::string output_model;
  std::string output_dir;
  ConvertOptions convert;
  SaveOptions save;
  bool shows_progress = false;
  /// Progress is to be printed as lines, rather than over itself.
  bool streams_progress = false;
  bool is_verbose = false;
  /// On flags that have no effect here.
  Strings warnings;
};

struct Flag {
  enum class Kind { text, truth };

  std::string_view name;
  Kind kind;
  /// Empty for a flag that exists only for old command lines.
  std::string_view help;
  void (*apply)(Conversion& conversion, const std::string& value);
  char letter = 0;
};
std::span<const Flag> conversion_flags();

/// Takes each flag's value by its name, as in `{{"mean_values", "[127,127,127]"}}`. Throws a
/// UsageError on anything malformed, and on a flag that cannot apply.
Conversion parse_flags(const std::map<std::string, std::string>& flags);

}  // namespace decant
