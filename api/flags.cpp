#include "decant/api/flags.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "decant/api/core.h"
#include "decant/api/flag_grammar.h"
#include "decant/ir/spelling.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

using enum Flag::Kind;
using Text = const std::string&;

/// The position of a value among `choices`, in any letter case.
size_t choose(Text value, const Strings& choices) {
  const auto found = std::ranges::find(choices, lower_case(trim(value)), lower_case);
  require(found != choices.end(), "expected one of {}", join(choices));
  return found - choices.begin();
}

void set_shapes(Conversion& to, Text value) {
  const std::vector<Shape> shapes = parse_shapes(value);
  std::vector<InputOverride>& inputs = to.convert.inputs;
  if (shapes.empty()) return;
  if (inputs.empty()) inputs.resize(shapes.size());
  require(shapes.size() == inputs.size(), "it has {} shapes, but --input names {} inputs",
          shapes.size(), inputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    require(!inputs[i].shape, "--input gives a shape too; use one flag or the other");
    inputs[i].shape = shapes[i];
  }
}

void freeze(Conversion& to, Text value) {
  std::vector<InputOverride>& inputs = to.convert.inputs;
  for (const InputOverride& frozen : parse_inputs(value)) {
    require(frozen.value && !frozen.name.empty(), "expected name->value");
    const auto listed = std::ranges::find(inputs, frozen.name, &InputOverride::name);
    if (listed == inputs.end()) {
      inputs.push_back(frozen);
    } else {
      require(!listed->value, "--input gives '{}' a value too", frozen.name);
      listed->value = frozen.value;
    }
  }
}

void set_batch(Conversion& to, Text value) {
  to.convert.batch = parse_dim(value);
  require(*to.convert.batch != 0, "a batch holds at least one sample");
}

void set_scale(Conversion& to, Text value) {
  require(to.convert.scale_values.empty(), "--scale_values is given too; use one or the other");
  to.convert.scale = parse_real(value);
  require(std::isnormal(*to.convert.scale), "the inputs cannot be divided by that");
  if (*to.convert.scale >= 1) return;
  to.warnings.emplace_back("--scale is below 1, and the inputs are divided by it, not multiplied");
}

template <Layout PortLayouts::* side>
void add_layouts(Conversion& to, Text value) {
  std::vector<PortLayouts>& layouts = to.convert.layouts;
  size_t position = 0;
  for (const PortLayouts& given : parse_layouts(value)) {
    require(given.target.empty(), "'source->target' belongs in --layout");
    const bool pairs_up =
        given.port.empty() && position < layouts.size() && layouts[position].port.empty();
    (pairs_up ? layouts[position] : layouts.emplace_back(PortLayouts{given.port})).*side =
        given.source;
    ++position;
  }
}

void set_data_type(Conversion& to, Text value) {
  to.save.compress_to_fp16 = choose(value, {"FP32", "float", "FP16", "half"}) >= 2;
}

void set_ir_version(Conversion& to, Text value) {
  constexpr std::array versions{11, 10, 7};
  to.save.ir_version = versions[choose(value, {"11", "10", "7"})];
}

void set_log_level(Conversion& to, Text value) {
  to.is_verbose |=
      choose(value, {"CRITICAL", "ERROR", "WARN", "WARNING", "INFO", "DEBUG", "NOTSET"}) >= 4;
}

void set_model(Conversion& to, Text value) {
  require(to.input_model.empty(), "the model is already given as '{}'", to.input_model);
  to.input_model = value;
}

void check_framework(Conversion&, Text value) { choose(value, {"onnx", "tf", "tflite"}); }

/// For a choice between ways to do the same thing, of which Decant has one.
void accept(Conversion&, Text value) { parse_bool(value); }

void accept_pass_switch(Conversion& to, Text) {
  const std::string warning =
      "switches for mo's own passes have no effect; the results are the same";
  if (std::ranges::count(to.warnings, warning) == 0) to.warnings.push_back(warning);
}

void add_extensions(Conversion&, Text value) {
  for (const std::string& path : parse_name_list(value)) {
    Core::add_extension(path);
  }
}

void refuse_extensions(Conversion&, Text value) {
  require(trim(value).empty(),
          "it extends OpenVINO's own converter, which Decant does not contain");
}

void refuse_unfrozen(Conversion&, Text value) {
  require(trim(value).empty() || lower_case(trim(value)) == "false",
          "Decant reads TensorFlow models as a SavedModel or as a frozen graph");
}

void refuse_example(Conversion&, Text) {
  fail("it traces a Python object, and Decant converts files; export the model to ONNX first");
}

void refuse_dump(Conversion&, Text) { fail("use `decant inspect --graph` to see the graph"); }

// They are applied in this order.
constexpr std::array flags = std::to_array<Flag>({
    {"input_model", text, "The model to read", set_model, 'm'},
    {"output_model", text, "The .xml or .onnx file to write, or a folder for it",
     [](Conversion& to, Text value) { to.output_model = value; }},
    {"output_dir", text, "The folder to write to",
     [](Conversion& to, Text value) { to.output_dir = value; }, 'o'},
    {"model_name", text, "The name of the model and of its files",
     [](Conversion& to, Text value) { to.convert.model_name = value; }, 'n'},
    {"input", text, "Inputs, or tensors to cut at: 'image[1,3,?,?]{u8},training->false'",
     [](Conversion& to, Text value) { to.convert.inputs = parse_inputs(value); }},
    {"input_shape", text, "A shape per input: '[1,3,..512,?]'", set_shapes},
    {"freeze_placeholder_with_value", text, "", freeze},
    {"output", text, "The tensors or nodes to end at: 'boxes,conv5:0'",
     [](Conversion& to, Text value) { to.convert.outputs = parse_name_list(value); }},
    {"batch", text, "The batch size: a number, a range or -1", set_batch, 'b'},
    {"reverse_input_channels", truth, "Take BGR for a model of RGB, or the reverse",
     [](Conversion& to, Text value) { to.convert.reverse_input_channels = parse_bool(value); }},
    {"mean_values", text, "Subtract these, in the model's channel order: 'image[124,116,104]'",
     [](Conversion& to, Text value) { to.convert.mean_values = parse_channel_values(value); }},
    {"scale_values", text, "Then divide by these: 'image[58,57,57]'",
     [](Conversion& to, Text value) { to.convert.scale_values = parse_channel_values(value); }},
    {"scale", text, "Or divide all inputs by this", set_scale, 's'},
    {"layout", text, "Name or change the axes of ports: 'image(nchw->nhwc),scores(nc)'",
     [](Conversion& to, Text value) { to.convert.layouts = parse_layouts(value); }},
    {"source_layout", text, "The layouts that the model has", add_layouts<&PortLayouts::source>},
    {"target_layout", text, "The layouts that it should have", add_layouts<&PortLayouts::target>},
    {"static_shape", truth, "Fold all arithmetic on the given shapes",
     [](Conversion& to, Text value) { to.convert.static_shape = parse_bool(value); }},
    {"transform", text, "LowLatency2, or MakeStateful[param_res_names={'in':'out'}]",
     [](Conversion& to, Text value) { parse_transforms(value, to.convert); }},
    {"data_type", text, "", set_data_type},
    {"compress_to_fp16", truth, "Store weights as f16 where that does no damage",
     [](Conversion& to, Text value) { to.save.compress_to_fp16 = parse_bool(value); }},
    {"generate_deprecated_IR_V7", truth, "",
     [](Conversion& to, Text value) { to.save.ir_version = parse_bool(value) ? 7 : 11; }},
    {"ir_version", text, "11; or 10 or 7, for the runtimes of 2021 and 2019", set_ir_version},
    {"saved_model_dir", text, "", set_model},
    {"saved_model_tags", text, "The tags of the graph to read from a SavedModel",
     [](Conversion& to, Text value) { to.convert.saved_model_tags = parse_name_list(value); }},
    {"signature", text, "The signature to read from a SavedModel or a TFLite model",
     [](Conversion& to, Text value) { to.convert.signature = value; }},
    {"progress", truth, "Show progress, even if not on a terminal",
     [](Conversion& to, Text value) { to.shows_progress = parse_bool(value); }},
    {"stream_output", truth, "",
     [](Conversion& to, Text value) { to.streams_progress = parse_bool(value); }},
    {"verbose", truth, "Print the flags, and each stage with its time",
     [](Conversion& to, Text value) { to.is_verbose |= parse_bool(value); }},
    {"silent", truth, "", [](Conversion& to, Text value) { to.is_verbose |= !parse_bool(value); }},
    {"log_level", text, "", set_log_level},
    {"framework", text, "", check_framework},
    {"share_weights", truth, "", accept},
    {"use_new_frontend", truth, "", accept},
    {"use_legacy_frontend", truth, "", accept},
    {"keep_shape_ops", truth, "", accept},
    {"disable_nhwc_to_nchw", truth, "", accept},
    {"disable_fusing", truth, "", accept_pass_switch},
    {"disable_gfusing", truth, "", accept_pass_switch},
    {"finegrain_fusing", text, "", accept_pass_switch},
    {"disable_resnet_optimization", truth, "", accept_pass_switch},
    {"enable_concat_optimization", truth, "", accept_pass_switch},
    {"disable_weights_compression", truth, "", accept_pass_switch},
    {"extension", text, "Libraries of user-defined ops", add_extensions},
    {"extensions", text, "", add_extensions},
    {"transformations_config", text, "", refuse_extensions},
    {"tensorflow_use_custom_operations_config", text, "", refuse_extensions},
    {"tensorflow_custom_operations_config_update", text, "", refuse_extensions},
    {"tensorflow_object_detection_api_pipeline_config", text, "", refuse_extensions},
    {"tensorflow_custom_layer_libraries", text, "", refuse_extensions},
    {"input_model_is_text", truth, "", accept},
    {"input_checkpoint", text, "", refuse_unfrozen},
    {"input_meta_graph", text, "", refuse_unfrozen},
    {"tensorboard_logdir", text, "", refuse_dump},
    {"example_input", text, "", refuse_example},
});

void require_known(const std::string& name) {
  Strings known;
  for (const Flag& flag : flags) {
    if (flag.name == name) return;
    known.emplace_back(flag.name);
  }
  throw UsageError(concat("there is no option '{}'{}", name, suggestion(name, known)));
}

}  // namespace

std::span<const Flag> conversion_flags() { return flags; }

Conversion parse_flags(const std::map<std::string, std::string>& given) {
  for (const auto& [name, value] : given) {
    require_known(name);
  }
  for (const auto& [one, other] : {std::pair("layout", "source_layout"),
                                   {"layout", "target_layout"},
                                   {"output_model", "output_dir"}}) {
    if (!given.contains(one) || !given.contains(other)) continue;
    throw UsageError(concat("--{} and --{} exclude each other", one, other));
  }
  Conversion conversion;
  for (const Flag& flag : flags) {
    const auto found = given.find(std::string(flag.name));
    if (found == given.end()) continue;
    try {
      flag.apply(conversion, found->second);
    } catch (const Error& error) {
      throw UsageError(concat("--{} '{}': {}", flag.name, found->second, error.what()));
    }
  }
  return conversion;
}

}  // namespace decant
