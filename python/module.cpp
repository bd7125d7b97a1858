#include <pybind11/stl.h>

#include "decant/api/decant.h"
#include "decant/python/arrays.h"
#include "decant/python/models.h"

// The thin native half of the package. What follows OpenVINO's Python interface is in `decant/`.

namespace decant::python {
namespace {

/// The GIL is released while it runs, so two Python threads could otherwise enter at once.
struct GuardedRequest {
  explicit GuardedRequest(const CompiledModel& model) : request(model.create_infer_request()) {}

  py::object variable(const std::string& id) {
    std::unique_lock lock(mutex);
    const auto found = request.state().find(id);
    if (found == request.state().end()) return py::none();
    const Tensor copy = found->second.clone();
    lock.unlock();
    return to_python(copy);
  }

  /// None resets it.
  void set_variable(const Port& variable, const py::object& array) {
    std::vector<py::object> viewed;
    const Tensor value = array.is_none() ? Tensor() : to_tensor(array, variable.type, viewed);
    const std::scoped_lock lock(mutex);
    if (array.is_none()) return request.reset_variable(variable.name);
    request.set_variable(variable.name, value);
  }

  InferRequest request;
  std::mutex mutex;
};

/// `data` is a dict by name, or a list by position.
template <class Run>
py::list infer(const CompiledModel& model, const py::object& data, Run run) {
  const Ports& ports = model.inputs();
  std::vector<py::object> viewed;
  const auto tensor_for = [&](const Port& port, py::handle array) {
    return with_context([&] { return to_tensor(array, port.type, viewed); }, "input '{}'",
                        port.name);
  };
  Tensors tensors;
  if (py::isinstance<py::dict>(data)) {
    std::map<std::string, Tensor> named;
    for (const auto& [name, array] : data.cast<py::dict>()) {
      const Port& port = ports[find_port(ports, py::cast<std::string>(name), "input")];
      named.emplace(port.name, tensor_for(port, array));
    }
    tensors = model.arrange(named);
  } else {
    for (const py::handle array : data) {
      // Core reports a surplus, with the list of inputs.
      const bool surplus = tensors.size() >= ports.size();
      tensors.push_back(surplus ? Tensor() : tensor_for(ports[tensors.size()], array));
    }
  }
  {
    const py::gil_scoped_release released;
    tensors = run(tensors);
  }
  py::list outputs;
  for (const Tensor& tensor : tensors) {
    outputs.append(to_python(tensor));
  }
  return outputs;
}

/// A message may quote bytes of a damaged file, which need not be UTF-8.
void register_errors(py::module_& module) {
  static const py::handle error =
      py::exception<Error>(module, "Error", PyExc_RuntimeError).release();
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& refusal) {
      py::set_error(error, py::bytes(refusal.what()).attr("decode")("utf-8", "replace"));
    }
  });
}

void define_runtime(py::module_& module) {
  py::class_<CompiledModel>(module, "CompiledModel", py::module_local())
      .def("inputs", &CompiledModel::inputs, py::return_value_policy::copy)
      .def("outputs", &CompiledModel::outputs, py::return_value_policy::copy)
      .def("variables", &CompiledModel::variables, py::return_value_policy::copy)
      .def("config", &CompiledModel::config)
      .def("infer", [](const CompiledModel& model, const py::object& data) {
        return infer(model, data, std::cref(model));
      });

  py::class_<GuardedRequest>(module, "InferRequest", py::module_local())
      .def(py::init<const CompiledModel&>())
      .def("variable", &GuardedRequest::variable)
      .def("set_variable", &GuardedRequest::set_variable)
      .def("infer", [](GuardedRequest& guarded, const py::object& data) {
        return infer(guarded.request.model(), data, [&](const Tensors& inputs) {
          const std::scoped_lock lock(guarded.mutex);
          return guarded.request.infer(inputs);
        });
      });

  using Text = const std::string&;
  py::class_<Core>(module, "Core", py::module_local())
      .def(py::init())
      .def("available_devices", &Core::available_devices)
      .def("description",
           [](const Core& core, Text device) { return core.plugin(device).description(); })
      .def("default_config",
           [](const Core& core, Text device) { return core.plugin(device).default_config(); })
      .def_static("add_extension", &Core::add_extension)
      .def("query_model", &Core::query_model, WithoutGil())
      .def("register_plugin", &Core::register_plugin)
      .def("compile_model",
           py::overload_cast<Model, Text, const Config&>(&Core::compile_model, py::const_),
           WithoutGil())
      .def("compile_file",
           py::overload_cast<Text, Text, const Config&>(&Core::compile_model, py::const_),
           WithoutGil());
}

}  // namespace
}  // namespace decant::python

PYBIND11_MODULE(_core, module) {
  using namespace decant::python;
  module.attr("version") = decant::version();
  module.def("dtype_of",
             [](const std::string& name) { return dtype_of(decant::parse_element_type(name)); });
  register_errors(module);
  define_models(module);
  define_runtime(module);
}
