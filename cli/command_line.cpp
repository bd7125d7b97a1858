#include "decant/cli/command_line.h"

#include <CLI/CLI.hpp>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "decant/cli/commands.h"
#include "decant/ir/spelling.h"
#include "decant/ir/strings.h"

namespace decant::cli {
namespace {

enum ExitCode { done = 0, bad_model = 1, bad_usage = 2 };

/// Weights pass through buffers of a few megabytes, each of which glibc would give back to the
/// system and then fault in again.
void reuse_large_buffers() {
#ifdef __GLIBC__
  constexpr int largest_buffer = 16 << 20;
  mallopt(M_MMAP_THRESHOLD, largest_buffer);
  mallopt(M_TRIM_THRESHOLD, 2 * largest_buffer);
#endif
}

/// The flag that is meant. As with mo, any beginning will do that only one flag has.
std::string full_flag(const std::string& typed, const CLI::App& command) {
  Strings known;
  Strings completions;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      const std::string& flag = known.emplace_back("--" + name);
      if (flag == typed) return flag;
      if (flag.starts_with(typed)) completions.push_back(flag);
    }
  }
  if (completions.size() == 1) return completions[0];
  throw UsageError(concat("there is no flag {}{}", typed, suggestion(typed, known)));
}

/// Rewrites what mo takes and CLI11 does not. That reads a switch's value only after '=', so that a
/// switch may precede the model's name, and it takes the arguments last first.
Strings normalized(std::span<char*> given, const CLI::App& app) {
  const CLI::App* command = &app;
  Strings arguments;
  bool flags_have_ended = false;
  for (std::string argument : given) {
    for (const CLI::App* subcommand : app.get_subcommands({})) {
      if (arguments.empty() && subcommand->get_name() == argument) command = subcommand;
    }
    flags_have_ended |= argument == "--";
    if (argument == "-ms") argument = "--mean_values";
    if (argument == "-w") argument = "--input_model";
    if (argument.starts_with("--") && !flags_have_ended) {
      const size_t end = std::min(argument.find('='), argument.size());
      argument.replace(0, end, full_flag(argument.substr(0, end), *command));
    }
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

void add_conversion_flag(CLI::App* command, const Flag& flag, ConvertFlags& given) {
  const std::string name(flag.name);
  std::string names = flag.letter != 0 ? concat("-{},--{}", flag.letter, name) : "--" + name;
  if (name == "input_model") names += ",model";
  const std::string help(flag.help);
  CLI::Option* option =
      flag.kind == Flag::Kind::truth
          ? command->add_flag(names, help)
          : command->add_option(names, CLI::callback_t(), help)->type_name("TEXT");
  option->each([&given, name](const std::string& value) { given[name] = value; });
  // As in mo, the last of several counts.
  if (name != "input_model") option->take_last();
  if (help.empty()) option->group("");
}

void add_convert(CLI::App* command, ConvertFlags& given) {
  for (const Flag& flag : conversion_flags()) {
    add_conversion_flag(command, flag, given);
  }
  command->set_version_flag("--version", concat("decant {}", version()));
  command->callback([&] { convert(given); });
}

void add_inspect(CLI::App& app, InspectFlags& flags) {
  CLI::App* command = app.add_subcommand("inspect", "Show a model's ports, ops, size and cost");
  for (const Flag& flag : conversion_flags()) {
    for (const char* name : {"input_model", "input", "input_shape", "output", "batch", "signature",
                             "saved_model_tags", "extension"}) {
      if (flag.name == name) add_conversion_flag(command, flag, flags.conversion);
    }
  }
  command->add_flag("--json", flags.json, "Print JSON");
  command->add_option("--graph", flags.graph,
                      "Draw the graph into a .svg, .png, .pdf or .dot file");
  command->callback([&] { inspect(flags); });
}

void add_device_flags(CLI::App* command, DeviceFlags& flags) {
  command->add_option("model", flags.model, "The model to read")->required();
  command->add_option("-d,--device", flags.device, "See `decant devices`")->capture_default_str();
  command->add_option("--config", flags.properties, "A device property, as KEY=VALUE")
      ->allow_extra_args(false);
  command
      ->add_option_function<Strings>(
          "--extension",
          [](const Strings& paths) { std::ranges::for_each(paths, Core::add_extension); },
          "A library of user-defined ops")
      ->allow_extra_args(false);
}

void add_run(CLI::App& app, RunFlags& flags) {
  CLI::App* command = app.add_subcommand("run", "Run a model on .npy files");
  add_device_flags(command, flags);
  command->add_option("-i,--input", flags.inputs, "NAME=FILE.npy, for each input");
  command->add_option("-t,--tensor", flags.tensors, "An inner tensor to show as an output too")
      ->allow_extra_args(false);
  command->add_option("-o,--output_dir", flags.output_dir, "Save each output there as NAME.npy");
  command->callback([&] { run(flags); });
}

void add_check(CLI::App& app, CheckFlags& flags) {
  CLI::App* command = app.add_subcommand("check", "Compare a model with its converted form");
  add_device_flags(command, flags);
  CLI::Option* other =
      command->add_option("other", flags.other, "The converted form, if it has been saved");
  command->add_option("-i,--input", flags.inputs, "NAME=FILE.npy, or NAME[SHAPE] for made-up data")
      ->allow_extra_args(false);
  command->add_flag("--compress_to_fp16", flags.compress_to_fp16, "Check the compressed form")
      ->excludes(other);
  command
      ->add_option("--tolerance", flags.tolerance,
                   "As a share of the largest value: 1e-4, or 1e-2 with f16 weights")
      ->check(CLI::NonNegativeNumber);
  command->callback([&] { check(flags); });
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
  std::fflush(stdout);
  std::fprintf(stderr, "decant: error: %s\n", message);
  return code;
}

ExitCode parse_and_run(CLI::App& app, std::span<char*> arguments) {
  try {
    app.parse(normalized(arguments, app));
    return done;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? done : bad_usage;
  }
}

constexpr const char* about_converting = "Convert a model to OpenVINO IR or to ONNX";

ExitCode run_mo(std::span<char*> arguments) {
  CLI::App app(about_converting, "mo");
  ConvertFlags flags;
  add_convert(&app, flags);
  return parse_and_run(app, arguments);
}

ExitCode run_decant(std::span<char*> arguments) {
  CLI::App app("Converts, checks and runs neural networks.", "decant");
  app.set_version_flag("--version", concat("decant {}", version()));
  app.require_subcommand(1);
  ConvertFlags convert_flags;
  InspectFlags inspect_flags;
  CheckFlags check_flags;
  RunFlags run_flags;
  BenchFlags bench_flags;
  add_convert(app.add_subcommand("convert", about_converting), convert_flags);
  add_inspect(app, inspect_flags);
  add_check(app, check_flags);
  add_run(app, run_flags);
  add_bench(app, bench_flags);
  app.add_subcommand("devices", "List the devices and their properties")->callback(list_devices);
  return parse_and_run(app, arguments);
}

}  // namespace

int execute(Program program, std::span<char*> arguments) noexcept {
  reuse_large_buffers();
  try {
    return (program == Program::mo ? run_mo : run_decant)(arguments);
  } catch (const UsageError& error) {
    return report(error.what(), bad_usage);
  } catch (const std::bad_alloc&) {
    return report("there is not enough memory for this model", bad_model);
  } catch (const std::exception& error) {
    return report(error.what(), bad_model);
  }
}

}  // namespace decant::cli
