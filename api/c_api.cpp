#include "decant/api/c_api.h"

#include <deque>

#include "decant/api/core.h"
#include "decant/api/flags.h"

namespace {

using namespace decant;

thread_local std::string last_error;

/// A value that means failure in place of any exception, which must not reach C.
template <class Action>
auto guarded(Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const std::exception& error) {
    last_error = error.what();
    return {};
  }
}

std::string text_of(const char* text, std::string_view role) {
  require(text != nullptr, "the {} is null", role);
  return text;
}

std::map<std::string, std::string> options_of(const char* const* list) {
  std::map<std::string, std::string> options;
  for (; list && list[0]; list += 2) {
    options[list[0]] = text_of(list[1], concat("value of '{}'", list[0]));
  }
  return options;
}

/// Descriptions for C, with all that they point to.
class Descriptions {
 public:
  void add(const std::string& name, ElementType type, const Shape& shape, void* data = nullptr) {
    require(!is_object(type), "'{}' is of the type {}, which C cannot pass", name, type);
    Entry& entry = entries_.emplace_back(Entry{name, to_string(type)});
    for (const Dim& dim : shape.has_rank() ? shape.dims() : Dims()) {
      entry.dims.push_back(dim.is_static() ? dim.value() : -1);
    }
    entry.view = {entry.type.c_str(), shape.has_rank() ? shape.rank() : -1, entry.dims.data(), data,
                  entry.name.c_str()};
  }

  void add(const Ports& ports) {
    for (const Port& port : ports) {
      add(port.name, port.type.element, port.type.shape);
    }
  }

  const decant_tensor* at(size_t position) const {
    return position < entries_.size() ? &entries_[position].view : nullptr;
  }

 private:
  struct Entry {
    std::string name;
    std::string type;
    Ints dims;
    decant_tensor view;
  };

  std::deque<Entry> entries_;
};

Tensor view_of(const decant_tensor& given) {
  const ElementType type = parse_element_type(text_of(given.type, "type"));
  require(!is_object(type), "C cannot pass a tensor of the type {}", type);
  require(given.rank >= 0 && given.rank <= max_rank && (given.dims || given.rank == 0),
          "the rank is {}, or the sizes are null", given.rank);
  Ints dims(given.dims, given.dims + given.rank);
  require(given.data || element_count(dims) == 0, "the data is null");
  return {type, std::move(dims), given.data};
}

}  // namespace

struct decant_model {
  CompiledModel compiled;
  Descriptions inputs;
  Descriptions outputs;
};

struct decant_results {
  Tensors tensors;
  Descriptions described;
};

const char* decant_last_error() { return last_error.c_str(); }

bool decant_convert(const char* source, const char* target, const char* const* options) {
  return guarded([&] {
    const Conversion wanted = parse_flags(options_of(options));
    save_model(convert_model(text_of(source, "source"), wanted.convert), text_of(target, "target"),
               wanted.save);
    return true;
  });
}

decant_model* decant_compile(const char* path, const char* device, const char* const* options) {
  return guarded([&] {
    auto model = std::make_unique<decant_model>(decant_model{Core().compile_model(
        text_of(path, "path"), text_of(device, "device"), options_of(options))});
    model->inputs.add(model->compiled.inputs());
    model->outputs.add(model->compiled.outputs());
    return model.release();
  });
}

void decant_model_free(decant_model* model) { delete model; }

const decant_tensor* decant_input(const decant_model* model, size_t position) {
  return model->inputs.at(position);
}

const decant_tensor* decant_output(const decant_model* model, size_t position) {
  return model->outputs.at(position);
}

decant_results* decant_infer(const decant_model* model, const decant_tensor* inputs, size_t count) {
  return guarded([&] {
    Tensors views;
    for (size_t i = 0; i < count; ++i) {
      views.push_back(with_context([&] { return view_of(inputs[i]); }, "input {}", i));
    }
    auto results = std::make_unique<decant_results>(decant_results{model->compiled(views)});
    for (size_t i = 0; i < results->tensors.size(); ++i) {
      const Tensor& tensor = results->tensors[i];
      results->described.add(model->compiled.outputs()[i].name, tensor.type(), tensor.dims(),
                             tensor.data());
    }
    return results.release();
  });
}

const decant_tensor* decant_result(const decant_results* results, size_t position) {
  return results->described.at(position);
}

void decant_results_free(decant_results* results) { delete results; }
