#pragma once

#include "decant/passes/lowering.h"

namespace decant::openvino {

/// Whether IR has the type.
bool has_element_type(ElementType type);

/// The oldest op set whose revision of the op has all the attributes that the node needs.
int opset_for(const Node& node);

/// Rewrites what OpenVINO lacks, means otherwise or computes wrongly, into ops that it runs right.
/// Fails, naming the node, on what IR cannot express.
void lower(Graph& graph);

/// Goes on from `lower` to the ops of 2021, and to IR v10's rules for ports.
void lower_to_v10(Graph& graph);

/// The number of classes, which old revisions of DetectionOutput state.
int64_t count_classes(const Node& detection_output);
/// Fails unless every input has a fixed shape, and then folds all that follows from those.
void fix_shapes(Graph& graph, int ir_version);
/// In old IR an output has the name of its layer. Where `needs_own_layer` says that a value's
/// producer cannot take the name, `copy` adds a layer that can.
void name_layers_after_outputs(Graph& graph, bool (*needs_own_layer)(const Value*),
                               Value* (*copy)(Builder&, Value*));

std::vector<Rule> arithmetic_lowering_rules();
std::vector<Rule> shape_lowering_rules();
std::vector<Rule> window_lowering_rules();

}  // namespace decant::openvino
