#include "decant/frontends/tflite/importers.h"

#include "decant/frontends/tensorflow/importers.h"

namespace decant::tflite {

const Importers& all_importers() {
  static const Importers table = [] {
    Importers all;
    for (const auto family :
         {control_flow_importers, custom_importers, layer_importers, renamed_importers}) {
      all.merge(family());
    }
    return all;
  }();
  return table;
}

ImportFunction find_importer(std::string_view name) {
  constexpr std::string_view flex = "Flex";
  if (name.starts_with(flex) && tensorflow::has_importer(name.substr(flex.size()))) name = flex;
  const auto found = all_importers().find(name);
  return found == all_importers().end() ? nullptr : found->second;
}

}  // namespace decant::tflite
