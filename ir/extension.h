#pragma once

#include "decant/ir/op.h"

// Ops that users define. Such an op runs by its `evaluate`, and frontends read its attributes by
// its `backend_attrs`. Its name is the one in the source model: for ONNX, with its domain and a dot
// in front. IR has it without the domain, in the op set "extension".

namespace decant {

/// Makes an op known for as long as the process lives. Any thread may call these.
void define_extension(OpDef op);
/// By either name. Null if there is none.
const OpDef* find_extension(std::string_view name);
bool is_extension(const OpDef& op);

/// A source model's value as that of an attribute. An integer may stand for a truth or for a real
/// number, and text for an enumerator.
AttrValue as_attribute(const AttrSpec& spec, AttrValue value);

}  // namespace decant
