#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <mutex>

#include "decant/cli/commands.h"
#include "decant/ir/strings.h"

namespace decant::cli {
namespace {

namespace fs = std::filesystem;

fs::path output_path(const Conversion& conversion) {
  const std::string& name = conversion.convert.model_name;
  const std::string file = (name.empty() ? stem_of(conversion.input_model) : name) + ".xml";
  if (conversion.output_model.empty()) return fs::path(conversion.output_dir) / file;
  const fs::path given = conversion.output_model;
  std::error_code ignored;
  if (!given.has_filename() || fs::is_directory(given, ignored)) return given / file;
  const std::string extension = lower_case(given.extension().string());
  return extension == ".xml" || extension == ".onnx" ? given : fs::path(given) += ".xml";
}

/// Shows on standard error how far a conversion is: as lines if asked to, and otherwise as one line
/// that overwrites itself. Unasked, it does so only on a terminal, once the wait is noticeable.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(const Conversion& conversion)
      : prints_lines_(conversion.is_verbose ||
                      (conversion.shows_progress && conversion.streams_progress)),
        is_on_(prints_lines_ || conversion.shows_progress || isatty(STDERR_FILENO) != 0),
        next_time_(conversion.shows_progress ? 0 : 0.3) {}
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  ~ProgressDisplay() {
    if (has_open_line_) std::fputs("\r\33[K", stderr);
  }

  Progress callback() {
    if (!is_on_) return {};
    return [this](std::string_view stage, double done) { show(stage, done); };
  }

 private:
  using Clock = std::chrono::steady_clock;

  void show(std::string_view stage, double done) {
    const std::scoped_lock lock(mutex_);
    const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    const bool is_new_stage = std::exchange(stage_, stage) != stage;
    if (seconds < next_time_ && !(prints_lines_ && is_new_stage)) return;
    next_time_ = seconds + (prints_lines_ ? 1 : 0.1);
    const std::string line = concat("{:7.3f} s {:3.0f}% {}", seconds, 100 * done, stage);
    fmt::print(stderr, "{}", prints_lines_ ? line + '\n' : "\r\33[K" + line);
    has_open_line_ = !prints_lines_;
  }

  bool prints_lines_;
  bool is_on_;
  double next_time_;
  Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::string stage_;
  bool has_open_line_ = false;
};

std::string summary_of(const Model& model) {
  std::string text;
  for (const Port& port : model.inputs()) {
    text += concat("  input  {}\n", port);
  }
  for (const Port& port : model.outputs()) {
    text += concat("  output {}\n", port);
  }
  for (const auto& [key, value] : model.graph().metadata) {
    if (key == preprocessing_note) text += concat("  inside the model, {}\n", value);
  }
  return text;
}

std::string convert_and_save(Conversion conversion, const fs::path& target) {
  ProgressDisplay display(conversion);
  conversion.convert.progress = conversion.save.progress = display.callback();
  Model model = convert_model(conversion.input_model, conversion.convert);
  const std::string summary = summary_of(model);
  const Strings files = save_model(std::move(model), target, conversion.save);
  return concat("Wrote {}\n{}", join(files, " and "), summary);
}

}  // namespace

Conversion parse_conversion(const ConvertFlags& flags) {
  Conversion conversion = parse_flags(flags);
  if (conversion.input_model.empty()) throw UsageError("name the model to read");
  for (const std::string& warning : conversion.warnings) {
    fmt::print(stderr, "decant: warning: {}\n", warning);
  }
  for (const auto& [name, value] : flags) {
    if (conversion.is_verbose) fmt::print(stderr, "--{} {}\n", name, value);
  }
  return conversion;
}

void convert(const ConvertFlags& flags) {
  const Conversion conversion = parse_conversion(flags);
  const fs::path target = output_path(conversion);
  std::error_code missing;
  if (conversion.output_model.empty() && fs::equivalent(target, conversion.input_model, missing)) {
    throw UsageError(concat("the output would replace '{}'; to do that, name it in --output_model",
                            conversion.input_model));
  }
  fmt::print("{}", convert_and_save(conversion, target));
}

}  // namespace decant::cli
