#pragma once

#include <string>
#include <vector>

#include "decant/api/decant.h"

// One function per subcommand. Each prints its result, or throws.

namespace decant::cli {

/// The value of each of `conversion_flags` that is given.
using ConvertFlags = std::map<std::string, std::string>;
/// `parse_flags`, which also prints the warnings.
Conversion parse_conversion(const ConvertFlags& flags);
void convert(const ConvertFlags& flags);

struct InspectFlags {
  ConvertFlags conversion;
  bool json = false;
  std::string graph;
};
void inspect(const InspectFlags& flags);

/// What `run`, `check` and `bench` share.
struct DeviceFlags {
  std::string model;
  std::string device = "CPU";
  std::vector<std::string> properties;  ///< KEY=VALUE
};
Config device_config(const DeviceFlags& flags);
CompiledModel compile(const DeviceFlags& flags);

struct RunFlags : DeviceFlags {
  std::vector<std::string> inputs;  ///< NAME=FILE, or FILE for the input at that position
  std::vector<std::string> tensors;
  std::string output_dir;
};
void run(const RunFlags& flags);

struct CheckFlags : DeviceFlags {
  std::string other;
  std::vector<std::string> inputs;  ///< As for `run`, or NAME[SHAPE]
  bool compress_to_fp16 = false;
  std::optional<double> tolerance;
};
void check(const CheckFlags& flags);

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
