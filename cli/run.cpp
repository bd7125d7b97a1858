#include <algorithm>
#include <filesystem>

#include "decant/cli/commands.h"
#include "decant/cli/inputs.h"
#include "decant/cli/npy.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/text.h"
#include "decant/ir/unique_names.h"

namespace decant::cli {
namespace {

constexpr int64_t shown_elements = 8;
constexpr int64_t shown_largest = 5;

CompiledModel compile_with_tensors(const RunFlags& flags) {
  Model model = read_model(flags.model);
  const auto compile = [&] {
    for (const std::string& name : flags.tensors) {
      model.add_output(name);
    }
    return Core().compile_model(std::move(model), flags.device, device_config(flags));
  };
  return with_context(compile, "{}", flags.model);
}

/// The likeliest classes, for what looks like one row of scores.
void print_largest(const Tensor& scores) {
  if (!is_float(scores.type()) || scores.size() <= shown_elements) return;
  if (std::ranges::max(scores.dims()) != scores.size()) return;
  const Tensors arguments{scores.reshaped({scores.size()}), Tensor::of({}, Ints{shown_largest})};
  const Tensors best = evaluate(ops::TopK, arguments, {{attr::axis, 0}});
  Strings listed;
  for (int64_t i = 0; i < shown_largest; ++i) {
    listed.push_back(concat("[{}] {}", element_text(best[1], i), element_text(best[0], i)));
  }
  fmt::print("  largest: {}\n", join(listed));
}

void print_output(const std::string& name, const Tensor& tensor) {
  Strings elements;
  for (int64_t i = 0; i < std::min(tensor.size(), shown_elements); ++i) {
    elements.push_back(element_text(tensor, i));
  }
  if (tensor.size() > shown_elements) elements.emplace_back("...");
  fmt::print("{}\n  {}\n", concat("{}: {}{}", name, tensor.type(), tensor.dims()), join(elements));
  print_largest(tensor);
}

/// An output's name is the model's text, and must not lead out of the folder.
std::string file_stem(std::string name) {
  const auto is_unsafe = [](unsigned char letter) {
    return letter < ' ' || letter == '/' || letter == '\\' || letter == ':';
  };
  std::ranges::replace_if(name, is_unsafe, '_');
  return name.empty() || name[0] == '.' ? "_" + name : name;
}

}  // namespace

void run(const RunFlags& flags) {
  const CompiledModel model = compile_with_tensors(flags);
  const Tensors outputs = with_context(
      [&] { return model(read_inputs(model.inputs(), flags.inputs)); }, "{}", flags.model);
  UniqueNames stems;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = model.outputs()[i].name;
    print_output(name, outputs[i]);
    if (flags.output_dir.empty()) continue;
    const std::string path =
        std::filesystem::path(flags.output_dir) / (stems.claim(file_stem(name)) + ".npy");
    write_npy(path, outputs[i]);
    fmt::print("  saved as {}\n", path);
  }
}

}  // namespace decant::cli
