#include <filesystem>

#include "decant/cli/commands.h"
#include "decant/ir/strings.h"

namespace decant::cli {
namespace {

namespace fs = std::filesystem;

fs::path output_path(const ConvertFlags& flags) {
  const std::string stem =
      flags.model_name.empty() ? fs::path(flags.model).stem().string() : flags.model_name;
  if (flags.output_model.empty()) return fs::path(flags.output_dir) / (stem + ".xml");
  const fs::path given = flags.output_model;
  std::error_code ignored;
  if (!given.has_filename() || fs::is_directory(given, ignored)) return given / (stem + ".xml");
  // An ONNX name is passed on to be refused, rather than turned into "name.onnx.xml".
  const std::string extension = lower_case(given.extension().string());
  return extension == ".xml" || extension == ".onnx" ? given : fs::path(given) += ".xml";
}

}  // namespace

void convert(const ConvertFlags& flags) {
  const fs::path xml = output_path(flags);
  std::error_code missing;
  if (flags.output_model.empty() && fs::equivalent(xml, flags.model, missing)) {
    throw UsageError(concat("the output would replace '{}'; to do that, name it in --output_model",
                            flags.model));
  }
  Model model = convert_model(
      flags.model, {parse_input_flags(flags.input, flags.input_shape), flags.model_name});
  const Ports inputs = model.inputs();
  const Ports outputs = model.outputs();
  save_model(std::move(model), xml, {flags.compress_to_fp16});

  fmt::print("Wrote {} and {}\n", xml.string(), fs::path(xml).replace_extension(".bin").string());
  for (const Port& port : inputs) {
    fmt::print("  input  {}\n", to_string(port));
  }
  for (const Port& port : outputs) {
    fmt::print("  output {}\n", to_string(port));
  }
}

}  // namespace decant::cli
