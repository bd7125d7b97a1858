#include "decant/backends/gpu/shader.h"

#include <algorithm>

#include "decant/backends/gpu/device.h"
#include "decant/backends/gpu/formulas.h"
#include "decant/ir/error.h"

namespace decant::gpu {

using enum ElementType;

bool is_held(ElementType type) {
  return type == f32 || type == i32 || type == i64 || type == boolean;
}

ElementType stored_type(ElementType type) { return type == boolean ? u32 : type; }

std::string_view wgsl_type(ElementType type) {
  if (type == f32) return "f32";
  if (type == i32) return "i32";
  return type == i64 ? "vec2<u32>" : "u32";
}

std::string literal(double number, ElementType type) {
  return concat("{}({})", wgsl_type(type),
                type == f32 ? concat("{:e}", number) : concat("{:.0f}", number));
}

std::string offset_in(const View& view, std::string_view index, int64_t first, int64_t end) {
  std::string sum = "0";
  int64_t inner = 1;
  for (int64_t axis = std::min(end, view.rank()) - 1; axis >= first && view.size() > 0;) {
    // Axes that one stride walks count as one.
    const int64_t stride = view.strides[axis];
    int64_t size = view.dims[axis--];
    while (axis >= first && size > 1 &&
           (view.dims[axis] == 1 || view.strides[axis] == stride * size)) {
      size *= view.dims[axis--];
    }
    if (size > 1 && stride != 0) {
      const std::string steps =
          inner == 1 ? concat("({})", index) : concat("({}) / {}", index, inner);
      sum += concat(" + {}{} * ({})", steps, axis < first ? "" : concat(" % {}", size), stride);
    }
    inner *= size;
  }
  return concat("({})", sum);
}

std::string coordinate(const Ints& dims, int64_t axis, std::string_view index) {
  const int64_t inner = element_count(std::span(dims).subspan(axis + 1));
  return concat("(({}) / {} % {})", index, std::max<int64_t>(inner, 1),
                std::max<int64_t>(dims[axis], 1));
}

size_t Shader::bind(const View& view, bool is_written) {
  auto found = std::ranges::find(bindings_, view.buffer, &Binding::buffer);
  if (found == bindings_.end())
    found = bindings_.insert(found, {view.buffer, view.type, is_written});
  return found - bindings_.begin();
}

std::string Shader::read(const View& view, std::string_view offset) {
  const std::string place = concat("{} + {}", view.offset, offset);
  if (view.type != f16) return concat("load{}({})", bind(view, false), place);
  return concat("unpack2x16float(load{0}(({1}) / 2))[({1}) % 2]", bind(view, false), place);
}

std::string Shader::write(const View& view, std::string_view offset, std::string_view value) {
  return concat("save{}({} + {}, {});", bind(view, true), view.offset, offset, value);
}

/// A buffer's pieces, and the function that reads or writes across them.
std::string Shader::declare(size_t position, int64_t first_piece, int64_t pieces) const {
  const auto& [buffer, type, is_written] = bindings_[position];
  const uint64_t length = Device::get().piece_size() / (type == i64 ? 8 : 4);
  std::string variables;
  std::string body;
  for (int64_t i = 0; i < pieces; ++i) {
    variables += concat("@group(0) @binding({0}) var<storage, {1}> piece{0}: array<{2}>;\n",
                        first_piece + i, is_written ? "read_write" : "read", wgsl_type(type));
    const std::string element = concat("piece{}[i - {}]", first_piece + i, i * length);
    const std::string access =
        is_written ? element + " = value; return;" : concat("return {};", element);
    body += i + 1 < pieces ? concat("if (i < {}) {{ {} }}\n", (i + 1) * length, access) : access;
  }
  return variables +
         (is_written
              ? concat("fn save{}(i: i32, value: {}) {{ {} }}\n", position, wgsl_type(type), body)
              : concat("fn load{}(i: i32) -> {} {{ {} }}\n", position, wgsl_type(type), body));
}

void Shader::set_groups(int64_t count, int64_t lanes, std::string body) {
  groups_ = count;
  lanes_ = lanes;
  body_ = std::move(body);
}

void Shader::set_elements(int64_t count, std::string_view body) {
  constexpr int64_t lanes = 128;
  set_groups(
      (count + lanes - 1) / lanes, lanes,
      concat("let i = group * {} + lane;\nif (i >= {}) {{ return; }}\n{}", lanes, count, body));
}

std::string Shader::finish(ElementType computed, const View& result,
                           const std::function<uint64_t(int)>& size_of) {
  std::string source(formula_functions());
  source += concat("fn store(i: i32, v0: {}) {{\n{}{}\n}}\n", wgsl_type(computed), tail,
                   write(result, offset_in(result, "i"), concat("v{}", tail_length)));
  int64_t bound = 0;
  for (size_t i = 0; i < bindings_.size(); ++i) {
    const int64_t pieces = Device::get().pieces_for(size_of(bindings_[i].buffer));
    source += declare(i, bound, pieces);
    bound += pieces;
  }
  // The pipeline would have no place for a piece that the code never names.
  std::string uses;
  for (int64_t piece = 0; piece < bound; ++piece) {
    uses += concat("_ = arrayLength(&piece{});", piece);
  }
  return source + declarations +
         concat(R"(
@compute @workgroup_size({})
fn main(@builtin(workgroup_id) place: vec3<u32>, @builtin(local_invocation_index) own: u32) {{
  {}
  let group = i32(place.y) * {} + i32(place.x);
  let lane = i32(own);
  if (group >= {}) {{ return; }}
  {}
}})",
                lanes_, uses, Device::groups_per_row, groups_, body_);
}

std::vector<int> Shader::buffers() const {
  std::vector<int> ids;
  for (const Binding& binding : bindings_) {
    ids.push_back(binding.buffer);
  }
  return ids;
}

}  // namespace decant::gpu
