#pragma once

#include "decant/ir/attributes.h"
#include "decant/ir/error.h"
#include "schema_generated.h"

namespace decant::tflite {

/// The elements of a list that may be absent.
template <class T>
auto listed(const flatbuffers::Vector<T>* list) {
  using Element = typename flatbuffers::Vector<T>::return_type;
  return list ? std::vector<Element>(list->begin(), list->end()) : std::vector<Element>();
}

template <class T>
Ints ints_of(const flatbuffers::Vector<T>* list) {
  return list ? Ints(list->begin(), list->end()) : Ints();
}

inline std::string text_of(const flatbuffers::String* text) { return text ? text->str() : ""; }

/// An element by an index that the file gives, and that may therefore be wrong.
template <class T>
const T& entry(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t index,
               std::string_view kind) {
  require(list && index >= 0 && index < list->size(), "the file is damaged: it has no {} {}", kind,
          index);
  return *list->Get(index);
}

ElementType type_of(const schema::Tensor& tensor);

/// A verified FlatBuffer. The file is mapped only while this lives, and its weights are not
/// touched: constants read them from the file.
class ModelFile {
 public:
  explicit ModelFile(const std::string& path);

  const schema::Model& model() const { return *schema::GetModel(mapping_.get()); }
  const schema::Subgraph& subgraph(int64_t index) const {
    return entry(model().subgraphs(), index, "subgraph");
  }
  /// "CONV_2D", or the name of a custom op.
  std::string op_name(const schema::Operator& op) const;
  /// The tensor's stored elements, if it is a constant.
  std::optional<Constant> contents_of(const schema::Tensor& tensor) const;

 private:
  std::shared_ptr<const File> file_;
  std::shared_ptr<const uint8_t> mapping_;
};

}  // namespace decant::tflite
