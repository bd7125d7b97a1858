// Converts a model with one f32 input of a fixed shape, saves it as IR, and runs that IR.
//
//   convert_and_run model.onnx model.xml [DEVICE]

#include <algorithm>
#include <iostream>

#include "decant/api/decant.h"

namespace {

void convert_and_run(const std::string& source, const std::string& ir, const std::string& device) {
  decant::save_model(decant::convert_model(source), ir);
  const decant::CompiledModel model = decant::Core().compile_model(ir, device);

  // The tensor is a view of our own memory: nothing is copied.
  const decant::Ints dims = model.inputs().at(0).type.shape.to_ints();
  std::vector<float> pixels(decant::element_count(dims), 0.5F);
  const decant::Tensors inputs{{decant::ElementType::f32, dims, pixels.data()}};

  decant::InferRequest request = model.create_infer_request();
  const std::vector<float> scores = decant::to_vector<float>(request.infer(inputs).at(0));
  const auto best = std::ranges::max_element(scores);
  if (best == scores.end()) return;
  std::cout << model.outputs()[0].name << ": the largest is " << *best << ", at "
            << best - scores.begin() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: convert_and_run MODEL.onnx OUTPUT.xml [DEVICE]\n";
    return 2;
  }
  try {
    convert_and_run(argv[1], argv[2], argc > 3 ? argv[3] : "CPU");
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
