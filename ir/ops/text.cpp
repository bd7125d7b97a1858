#include "decant/ir/ops/text.h"

#include <algorithm>
#include <cmath>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/strided.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

using enum ElementType;

std::span<std::string> strings_of(const Tensor& tensor) { return tensor.elements<std::string>(); }

void require_strings(const Inference& in) {
  require(in.common_element() == string, "expected strings, found {}", in[0].element);
}

ValueTypes infer_unpack(const Inference& in) {
  require_strings(in);
  return {{i32, in.shape(0)}, {i32, in.shape(0)}, {u8, {Dim::unknown()}}};
}

void evaluate_unpack(const Evaluation& run) {
  std::vector<uint8_t> bytes;
  Ints begins;
  Ints ends;
  for (const std::string& text : strings_of(run.inputs[0])) {
    begins.push_back(std::ssize(bytes));
    bytes.insert(bytes.end(), text.begin(), text.end());
    ends.push_back(std::ssize(bytes));
  }
  require(bytes.size() <= INT32_MAX, "the strings have more than 2 GiB");
  run.store(Tensor::of(run.inputs[0].dims(), begins), 0);
  run.store(Tensor::of(run.inputs[0].dims(), ends), 1);
  run.store(Tensor::of({std::ssize(bytes)}, bytes), 2);
}

ValueTypes infer_pack(const Inference& in) {
  in.require_integer(0);
  in.common_element(0, 2);
  require(in[2].element == u8, "expected bytes, found {}", in[2].element);
  return {{string, in.shape(0)}};
}

void evaluate_pack(const Evaluation& run) {
  const Ints begins = run.ints(0);
  const Ints ends = run.ints(1);
  const Tensor& bytes = run.inputs[2];
  require(begins.size() == ends.size(), "the begins and the ends differ in number");
  for (size_t i = 0; i < begins.size(); ++i) {
    require(begins[i] >= 0 && begins[i] <= ends[i] && ends[i] <= bytes.size(),
            "string {} runs from {} to {}, but there are {} bytes", i, begins[i], ends[i],
            bytes.size());
    strings_of(run.outputs[0])[i].assign(bytes.data<char>() + begins[i], ends[i] - begins[i]);
  }
}

ValueTypes infer_string_concat(const Inference& in) {
  require_strings(in);
  return {{string, broadcast(in.shape(0), in.shape(1))}};
}

void evaluate_string_concat(const Evaluation& run) {
  const Tensor fronts = broadcast_to(run.inputs[0], run.outputs[0].dims());
  const Tensor backs = broadcast_to(run.inputs[1], run.outputs[0].dims());
  std::ranges::transform(strings_of(fronts), strings_of(backs), strings_of(run.outputs[0]).begin(),
                         std::plus());
}

ValueTypes infer_string_split(const Inference& in) {
  require_strings(in);
  if (!in.ranked()) return {in[0].with_shape(Shape::unranked()), {i64, Shape::unranked()}};
  Dims dims = in.shape(0).dims();
  dims.push_back(Dim::unknown());
  return {{string, dims}, {i64, in.shape(0)}};
}

Strings split_text(std::string_view text, std::string_view delimiter, int64_t max_splits) {
  constexpr std::string_view blanks = " \t\n\v\f\r";
  Strings parts;
  while (true) {
    if (delimiter.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
      if (text.empty()) return parts;
    }
    size_t end = delimiter.empty() ? text.find_first_of(blanks) : text.find(delimiter);
    if (std::ssize(parts) == max_splits) end = std::string_view::npos;
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + delimiter.size());
  }
}

void evaluate_string_split(const Evaluation& run) {
  std::vector<Strings> rows;
  int64_t longest = 0;
  for (const std::string& text : strings_of(run.inputs[0])) {
    rows.push_back(split_text(text, run.attrs[attr::delimiter], run.attrs[attr::max_splits]));
    longest = std::max(longest, int64_t{std::ssize(rows.back())});
  }
  Ints dims = run.inputs[0].dims();
  dims.push_back(longest);
  run.outputs[0] = Tensor(string, dims);
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    run.outputs[1].data<int64_t>()[row] = std::ssize(rows[row]);
    std::ranges::move(rows[row], run.outputs[0].data<std::string>() + row * longest);
  }
}

ValueTypes infer_change_case(const Inference& in) {
  require_strings(in);
  return {{string, in.shape(0)}};
}

void evaluate_change_case(const Evaluation& run) {
  const char from = run.attrs[attr::upper] ? 'a' : 'A';
  const char to = run.attrs[attr::upper] ? 'A' : 'a';
  run.outputs[0] = run.inputs[0].clone();
  for (std::string& text : strings_of(run.outputs[0])) {
    for (char& letter : text) {
      require(static_cast<unsigned char>(letter) < 128,
              "only ASCII text can change case, found '{}'", text);
      if (letter >= from && letter < from + 26) letter = static_cast<char>(letter - from + to);
    }
  }
}

ValueTypes infer_convert_text(const Inference& in) {
  const ElementType type = in.attrs[attr::destination_type];
  const ElementType numeric = type == string ? in[0].element : type;
  require((type == string || in[0].element == string) && !is_object(numeric),
          "expected a conversion between strings and numbers, found one to {}", type);
  return {{type, in.shape(0)}};
}

template <class T>
void print_numbers(const Tensor& numbers, const Tensor& texts) {
  std::ranges::transform(to_vector<T>(numbers), strings_of(texts).begin(),
                         [](T number) -> std::string {
                           if (std::isnan(number)) return "NaN";
                           if (std::isinf(number)) return number > 0 ? "INF" : "-INF";
                           return concat("{}", number);
                         });
}

template <class T>
Tensor parse_numbers(const Tensor& texts, T (*parse)(std::string_view)) {
  const Tensor numbers(element_type_of<T>(), texts.dims());
  std::ranges::transform(strings_of(texts), numbers.data<T>(), parse);
  return numbers;
}

void evaluate_convert_text(const Evaluation& run) {
  const Tensor& input = run.inputs[0];
  const Tensor& output = run.outputs[0];
  if (input.type() == string) {
    return run.store(is_integer(output.type()) ? parse_numbers(input, parse_integer)
                                               : parse_numbers(input, parse_real));
  }
  if (input.type() == f64) return print_numbers<double>(input, output);
  if (input.type() == u64) return print_numbers<uint64_t>(input, output);
  if (is_float(input.type())) return print_numbers<float>(input, output);
  print_numbers<int64_t>(input, output);
}

}  // namespace

namespace ops {

const OpDef& StringTensorUnpack = define({
    .name = "StringTensorUnpack",
    .opset = 15,
    .infer = infer_unpack,
    .evaluate = evaluate_unpack,
});

const OpDef& StringTensorPack = define({
    .name = "StringTensorPack",
    .opset = 15,
    .inputs = {3},
    .infer = infer_pack,
    .evaluate = evaluate_pack,
});

const OpDef& StringConcat = define({
    .name = "StringConcat",
    .inputs = {2},
    .infer = infer_string_concat,
    .evaluate = evaluate_string_concat,
});

const OpDef& StringSplit = define({
    .name = "StringSplit",
    .backend_attrs = {{attr::delimiter, ""}, {attr::max_splits, -1}},
    .infer = infer_string_split,
    .evaluate = evaluate_string_split,
});

const OpDef& ChangeCase = define({
    .name = "ChangeCase",
    .backend_attrs = {attr::upper},
    .infer = infer_change_case,
    .evaluate = evaluate_change_case,
});

const OpDef& ConvertText = define({
    .name = "ConvertText",
    .backend_attrs = {attr::destination_type},
    .infer = infer_convert_text,
    .evaluate = evaluate_convert_text,
});

}  // namespace ops
}  // namespace decant
