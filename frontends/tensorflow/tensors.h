#pragma once

#include <optional>

#include "decant/ir/attributes.h"
#include "schema.pb.h"

namespace decant::tensorflow {

/// Nothing for a type that no tensor of ours has.
std::optional<ElementType> find_type(proto::DataType type);
ElementType type_of(proto::DataType type);
Shape shape_of(const proto::Shape& shape);
/// `file` is the one that was skimmed.
Constant constant_of(const proto::Tensor& tensor, const std::shared_ptr<const File>& file);

/// Null if the node has no such attribute.
const proto::Value* find_attribute(const proto::Node& node, std::string_view name);
const proto::Value& attribute(const proto::Node& node, std::string_view name);
/// Those that an importer can read: not the internal ones, nor lists that are empty.
Attributes attributes_of(const proto::Node& node);
bool has_complex_operands(const proto::Node& node);

}  // namespace decant::tensorflow
