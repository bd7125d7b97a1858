#pragma once

#include <string>
#include <vector>

#include "decant/api/decant.h"

// One function per subcommand. Each prints its result, or throws.

namespace decant::cli {

struct ConvertFlags {
  std::string model;
  std::string input;
  std::string input_shape;
  std::string output_model;
  std::string output_dir;
  std::string model_name;
  bool compress_to_fp16 = false;
};
void convert(const ConvertFlags& flags);

/// What `run` and `bench` share.
struct DeviceFlags {
  std::string model;
  std::string device = "CPU";
  std::vector<std::string> properties;  ///< KEY=VALUE
};
CompiledModel compile(const DeviceFlags& flags);
/// Each flag is NAME=FILE, or FILE for the input at that position.
Tensors read_inputs(const CompiledModel& model, const Strings& flags);

struct RunFlags : DeviceFlags {
  std::vector<std::string> inputs;  ///< NAME=FILE, or FILE for the input at that position
  std::string output_dir;
};
void run(const RunFlags& flags);

struct BenchFlags : DeviceFlags {
  std::vector<std::string> inputs;  ///< NAME[SHAPE]
  std::vector<std::string> files;   ///< As `RunFlags::inputs`, in place of made-up inputs
  double seconds = 2;
  bool profile = false;
  bool json = false;
};
void bench(const BenchFlags& flags);

void list_devices();

}  // namespace decant::cli
