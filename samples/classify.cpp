// Prints the five likeliest classes of a picture, by an ImageNet model that takes [1,3,224,224].
//
//   classify resnet50.onnx picture.jpg [DEVICE]

#include <stb_image.h>

#include <algorithm>
#include <iostream>

#include "decant/api/decant.h"

namespace {

constexpr int64_t side = 224;
constexpr int64_t channels = 3;

/// The square in the middle of the picture, as [1, side, side, channels].
decant::Tensor read_picture(const std::string& path) {
  int width = 0;
  int height = 0;
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load(path.c_str(), &width, &height, nullptr, channels), stbi_image_free);
  if (!pixels) decant::fail("cannot read '{}': {}", path, stbi_failure_reason());

  const int64_t square = std::min(width, height);
  decant::Tensor picture(decant::ElementType::u8, {1, side, side, channels});
  uint8_t* next = picture.data<uint8_t>();
  for (int64_t y = 0; y < side; ++y) {
    for (int64_t x = 0; x < side; ++x) {
      const int64_t row = (height - square) / 2 + y * square / side;
      const int64_t column = (width - square) / 2 + x * square / side;
      next = std::copy_n(pixels.get() + (row * width + column) * channels, channels, next);
    }
  }
  return picture;
}

void classify(const std::string& model_path, const std::string& picture,
              const std::string& device) {
  // The model takes the bytes as they are decoded, and normalizes them itself.
  const decant::Conversion flags = decant::parse_flags({{"input", "[1,3,224,224]{u8}"},
                                                        {"layout", "nchw->nhwc"},
                                                        {"mean_values", "[123.675,116.28,103.53]"},
                                                        {"scale_values", "[58.395,57.12,57.375]"}});
  const decant::CompiledModel model =
      decant::Core().compile_model(decant::convert_model(model_path, flags.convert), device);

  const decant::Tensors inputs{read_picture(picture)};
  const std::vector<float> scores = decant::to_vector<float>(model(inputs).at(0));
  decant::Ints classes = decant::iota(0, std::ssize(scores));
  std::ranges::sort(classes, std::greater(), [&](int64_t index) { return scores[index]; });
  classes.resize(std::min<size_t>(classes.size(), 5));
  for (const int64_t index : classes) {
    std::cout << "class " << index << ": " << scores[index] << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: classify MODEL PICTURE [DEVICE]\n";
    return 2;
  }
  try {
    classify(argv[1], argv[2], argc > 3 ? argv[3] : "CPU");
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
