#include <CLI/CLI.hpp>

#include "decant/cli/commands.h"
#include "decant/ir/strings.h"

namespace decant::cli {
namespace {

enum ExitCode { done = 0, bad_model = 1, bad_usage = 2 };

/// A flag that stands alone or, as in mo, takes true or false in any letter case.
void add_switch(CLI::App* command, const std::string& name, bool& target, const std::string& help) {
  const auto assign = [&target](const std::string& word) { target = parse_bool(word); };
  command->add_flag(name, help)
      ->check(CLI::IsMember({"true", "false"}, CLI::ignore_case))
      ->each(assign);
}

/// CLI11 reads a switch's value only after '=', so that a switch may precede the model's name.
/// Gives the arguments last first, as CLI11 takes them.
std::vector<std::string> join_switch_values(std::span<char*> given) {
  std::vector<std::string> arguments;
  for (const std::string argument : given) {
    const bool is_truth = lower_case(argument) == "true" || lower_case(argument) == "false";
    if (is_truth && !arguments.empty() && arguments.back().starts_with("--") &&
        arguments.back().find('=') == std::string::npos) {
      arguments.back() += "=" + argument;
    } else {
      arguments.push_back(argument);
    }
  }
  return {arguments.rbegin(), arguments.rend()};
}

void add_convert(CLI::App& app, ConvertFlags& flags) {
  CLI::App* command = app.add_subcommand("convert", "Convert a model to OpenVINO IR");
  command->add_option("model,-m,--input_model", flags.model, "An ONNX or an IR file")->required();
  command->add_option("--input", flags.input, "Inputs in order, with shapes: 'ids[1,?],mask[1,?]'");
  command->add_option("--input_shape", flags.input_shape, "A shape per input: '[1,3,..512,?]'");
  CLI::Option* output = command->add_option("--output_model", flags.output_model,
                                            "The XML file to write, or a folder for it");
  command->add_option("-o,--output_dir", flags.output_dir, "The folder to write to")
      ->excludes(output);
  command->add_option("-n,--model_name", flags.model_name, "The name of the model and its files");
  add_switch(command, "--compress_to_fp16", flags.compress_to_fp16,
             "Store weights as f16 where that does no damage");
  command->callback([&] { convert(flags); });
}

void add_device_flags(CLI::App* command, DeviceFlags& flags) {
  command->add_option("model", flags.model, "An ONNX or an IR file")->required();
  command->add_option("-d,--device", flags.device, "See `decant devices`")->capture_default_str();
  command->add_option("--config", flags.properties, "A device property, as KEY=VALUE")
      ->allow_extra_args(false);
}

void add_run(CLI::App& app, RunFlags& flags) {
  CLI::App* command = app.add_subcommand("run", "Run a model on .npy files");
  add_device_flags(command, flags);
  command->add_option("-i,--input", flags.inputs, "NAME=FILE.npy, for each input");
  command->add_option("-o,--output_dir", flags.output_dir, "Save each output there as NAME.npy");
  command->callback([&] { run(flags); });
}

void add_bench(CLI::App& app, BenchFlags& flags) {
  CLI::App* command = app.add_subcommand("bench", "Time a model on made-up inputs");
  add_device_flags(command, flags);
  command->add_option("-i,--input", flags.inputs, "NAME[SHAPE]; other dynamic axes get size 1")
      ->allow_extra_args(false);
  command->add_option("--data", flags.files, "NAME=FILE.npy for each input, in place of noise")
      ->allow_extra_args(false)
      ->excludes("--input");
  command->add_option("--seconds", flags.seconds, "How long to keep running it")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  command->add_flag("--profile", flags.profile, "Show what each step costs");
  command->add_flag("--json", flags.json, "Print JSON");
  command->callback([&] { bench(flags); });
}

ExitCode report(const char* message, ExitCode code) noexcept {
  std::fprintf(stderr, "decant: error: %s\n", message);
  return code;
}

ExitCode execute(int argc, char** argv) {
  CLI::App app("Converts models to OpenVINO IR, and runs them.", "decant");
  app.set_version_flag("--version", concat("decant {}", version()));
  app.require_subcommand(1);
  ConvertFlags convert_flags;
  RunFlags run_flags;
  BenchFlags bench_flags;
  add_convert(app, convert_flags);
  add_run(app, run_flags);
  add_bench(app, bench_flags);
  app.add_subcommand("devices", "List the devices and their properties")->callback(list_devices);
  try {
    app.parse(join_switch_values(std::span(argv, argc).subspan(1)));
    return done;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? done : bad_usage;
  }
}

}  // namespace
}  // namespace decant::cli

int main(int argc, char** argv) {
  using namespace decant::cli;
  try {
    return execute(argc, argv);
  } catch (const decant::UsageError& error) {
    return report(error.what(), bad_usage);
  } catch (const std::bad_alloc&) {
    return report("there is not enough memory for this model", bad_model);
  } catch (const std::exception& error) {
    return report(error.what(), bad_model);
  }
}
