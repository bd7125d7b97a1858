#include "decant/backends/openvino/writer.h"

#include <filesystem>

#include "decant/backends/openvino/lowering.h"
#include "decant/backends/openvino/weights_file.h"
#include "decant/backends/openvino/xml.h"
#include "decant/ir/output_file.h"
#include "decant/passes/compress.h"

namespace decant::openvino {
namespace {

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  return std::filesystem::equivalent(a, b, missing);
}

/// An IR may be saved over itself, as a pair. Any other source must survive: an ONNX model often
/// keeps its weights in a `.bin` of its own name.
void spare_sources(const Strings& sources, const std::string& xml, const std::string& bin) {
  if (sources.size() > 1 && is_same_file(sources[0], xml) && is_same_file(sources[1], bin)) return;
  for (const std::string& source : sources) {
    require(!is_same_file(source, xml) && !is_same_file(source, bin),
            "the output would overwrite '{}', which is part of the source model; choose another "
            "name or folder",
            source);
  }
}

}  // namespace

Strings write_model(Graph graph, const std::string& xml_path, const WriteOptions& options) {
  const std::string bin_path = std::filesystem::path(xml_path).replace_extension(".bin");
  spare_sources(graph.source_files, xml_path, bin_path);
  lower(graph);
  if (options.compress_to_fp16) compress_to_f16(graph);

  const WeightsFile weights(graph);
  const std::string text = xml_text(graph, weights);
  OutputFile xml(xml_path, text.size());
  OutputFile bin(bin_path, weights.size());
  xml.write(0, std::as_bytes(std::span(text)));
  weights.write_to(bin, options.progress);
  xml.close();
  bin.commit();
  xml.commit();
  return {xml_path, bin_path};
}

}  // namespace decant::openvino
