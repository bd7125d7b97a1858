#include "decant/backends/openvino/writer.h"

#include <filesystem>

#include "decant/backends/openvino/legacy.h"
#include "decant/backends/openvino/lowering.h"
#include "decant/backends/openvino/weights_file.h"
#include "decant/backends/openvino/xml.h"
#include "decant/ir/output_file.h"
#include "decant/passes/compress.h"

namespace decant::openvino {
namespace {

/// An IR may be saved over itself, as a pair. Any other source must survive: an ONNX model often
/// keeps its weights in a `.bin` of its own name.
void spare_sources(const Strings& sources, const std::string& xml, const std::string& bin) {
  if (sources.size() > 1 && is_same_file(sources[0], xml) && is_same_file(sources[1], bin)) return;
  require_not_among(sources, xml);
  require_not_among(sources, bin);
}

void lower_for(Graph& graph, const WriteOptions& options) {
  if (options.version == 7) return lower_to_v7(graph, options.compress_to_fp16);
  if (options.version == 10) fix_shapes(graph, 10);
  lower(graph);
  if (options.version == 10) lower_to_v10(graph);
  if (options.compress_to_fp16) compress_to_f16(graph);
}

}  // namespace

Strings write_model(Graph graph, const std::string& xml_path, const WriteOptions& options) {
  const std::string bin_path = std::filesystem::path(xml_path).replace_extension(".bin");
  spare_sources(graph.source_files, xml_path, bin_path);
  lower_for(graph, options);

  const WeightsFile weights(graph);
  const std::string text = options.version == 7
                               ? legacy_xml_text(graph, weights, options.compress_to_fp16)
                               : xml_text(graph, weights, options.version);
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
