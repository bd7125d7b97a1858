#include "decant/frontends/onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "decant/frontends/onnx/model.h"
#include "decant/frontends/onnx/skim.h"
#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/strided.h"
#include "decant/ir/strings.h"

namespace decant::onnx {
namespace {

namespace fs = std::filesystem;
using ::onnx::TensorProto;

/// Bytes in memory that are laid out as in a file, so narrow types are still packed.
class StoredBytes final : public ByteSource {
 public:
  explicit StoredBytes(std::string bytes) : bytes_(std::move(bytes)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    std::ranges::copy(std::as_bytes(std::span(bytes_)).subspan(offset, out.size()), out.begin());
  }

 private:
  std::string bytes_;
};

/// The typed field in which a tensor of this type is kept when it has no raw data.
int typed_field(ElementType type) {
  switch (type) {
    case ElementType::f32:
      return TensorProto::kFloatDataFieldNumber;
    case ElementType::f64:
      return TensorProto::kDoubleDataFieldNumber;
    case ElementType::i64:
      return TensorProto::kInt64DataFieldNumber;
    case ElementType::u32:
    case ElementType::u64:
      return TensorProto::kUint64DataFieldNumber;
    default:
      return TensorProto::kInt32DataFieldNumber;
  }
}

/// An entry of a typed field holds, in its low bytes, one element or one byte of packed elements.
template <class Entry>
std::string low_bytes(const google::protobuf::RepeatedField<Entry>& entries, size_t width) {
  std::string bytes(entries.size() * width, '\0');
  for (int i = 0; i < entries.size(); ++i) {
    std::memcpy(&bytes[i * width], &entries[i], width);
  }
  return bytes;
}

std::string typed_bytes(const TensorProto& proto, ElementType type) {
  const size_t width = element_size(type);
  switch (typed_field(type)) {
    case TensorProto::kFloatDataFieldNumber:
      return low_bytes(proto.float_data(), width);
    case TensorProto::kDoubleDataFieldNumber:
      return low_bytes(proto.double_data(), width);
    case TensorProto::kInt64DataFieldNumber:
      return low_bytes(proto.int64_data(), width);
    case TensorProto::kUint64DataFieldNumber:
      return low_bytes(proto.uint64_data(), width);
    default:
      return low_bytes(proto.int32_data(), width);
  }
}

const std::string* find_entry(const TensorProto& proto, std::string_view key) {
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == key) return &entry.value();
  }
  return nullptr;
}

uint64_t byte_count_entry(const TensorProto& proto, std::string_view key, uint64_t fallback) {
  const std::string* text = find_entry(proto, key);
  if (!text) return fallback;
  const int64_t count = with_context([&] { return parse_integer(*text); }, "its {}", key);
  require(count >= 0, "its {} is {}, which is negative", key, count);
  return count;
}

/// The path with its symbolic links followed.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  require(!error, "cannot open its external data '{}': {}; keep that file beside the model",
          path.string(), error.message());
  return real;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

ElementType element_type_of_code(int64_t code) {
  using enum ElementType;
  static constexpr std::pair<int, ElementType> types[] = {
      {TensorProto::FLOAT, f32},
      {TensorProto::INT64, i64},
      {TensorProto::BOOL, boolean},
      {TensorProto::STRING, string},
      {TensorProto::UINT2, u2},
      {TensorProto::UINT4, u4},
      {TensorProto::UINT8, u8},
      {TensorProto::UINT16, u16},
      {TensorProto::UINT32, u32},
      {TensorProto::UINT64, u64},
      {TensorProto::INT2, i2},
      {TensorProto::INT4, i4},
      {TensorProto::INT8, i8},
      {TensorProto::INT16, i16},
      {TensorProto::INT32, i32},
      {TensorProto::FLOAT4E2M1, f4e2m1},
      {TensorProto::FLOAT8E4M3FN, f8e4m3},
      {TensorProto::FLOAT8E4M3FNUZ, f8e4m3fnuz},
      {TensorProto::FLOAT8E5M2, f8e5m2},
      {TensorProto::FLOAT8E5M2FNUZ, f8e5m2fnuz},
      {TensorProto::FLOAT8E8M0, f8e8m0},
      {TensorProto::BFLOAT16, bf16},
      {TensorProto::FLOAT16, f16},
      {TensorProto::DOUBLE, f64},
  };
  for (const auto& [known, type] : types) {
    if (known == code) return type;
  }
  require(code > 0 && code <= TensorProto::DataType_MAX, "{} is not an ONNX element type", code);
  fail("the element type {} is not supported; keep real and imaginary parts on an axis instead",
       TensorProto::DataType_Name(static_cast<TensorProto::DataType>(code)));
}

Constant TensorReader::read(const TensorProto& proto) {
  return with_context([&] { return decode(proto); }, "tensor '{}'", proto.name());
}

Constant TensorReader::read(const ::onnx::SparseTensorProto& proto) {
  const Tensor values = read(proto.values()).load();
  const Ints indices = to_vector<int64_t>(read(proto.indices()).load());
  const Ints dims(proto.dims().begin(), proto.dims().end());
  const Tensor dense = Tensor::zeros(values.type(), dims);

  // An index is either a position in the flattened tensor or a coordinate per axis.
  const Ints limits = proto.indices().dims_size() == 1 ? Ints{dense.size()} : dims;
  require(indices.size() == values.size() * limits.size(),
          "sparse tensor '{}' has {} values but {} indices", proto.values().name(), values.size(),
          indices.size());
  auto index = indices.begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      require(*index >= 0 && *index < limit, "sparse tensor '{}' of shape {} has the index {}",
              proto.values().name(), dims, *index);
      position = position * limit + *index++;
    }
    copy_elements(values, i, dense, position);
  }
  return dense;
}

std::vector<std::string> TensorReader::paths() const {
  std::vector<std::string> paths{model_->path()};
  for (const auto& [location, file] : external_files_) {
    paths.push_back(file->path());
  }
  return paths;
}

Constant TensorReader::decode(const TensorProto& proto) {
  require(!proto.has_segment(), "it is stored in segments; save it whole, or as external data");
  const ElementType type = element_type_of_code(proto.data_type());
  const Ints dims(proto.dims().begin(), proto.dims().end());
  if (type == ElementType::string) {
    require(element_count(dims) == proto.string_data_size(),
            "its shape is {}, but it has {} strings", dims, proto.string_data_size());
    return Tensor::of(dims, Strings(proto.string_data().begin(), proto.string_data().end()));
  }

  const uint64_t needed = Constant(type, dims, nullptr).byte_size();
  const bool is_external = proto.data_location() == TensorProto::EXTERNAL;
  const Bytes bytes = is_external ? external_bytes(proto, needed) : internal_bytes(proto, type);
  require(bytes.size == needed, "{}{} takes {} bytes, but {} are stored", type, dims, needed,
          bytes.size);

  // Shapes, axes and scalars are looked at again and again.
  const Constant constant(type, dims, bytes.source);
  return constant.size() <= max_tracked_elements ? constant.load() : constant;
}

TensorReader::Bytes TensorReader::external_bytes(const TensorProto& proto, uint64_t needed) {
  const std::string* location = find_entry(proto, "location");
  require(location != nullptr, "its external data has no location");
  const std::shared_ptr<const File> file = external_file(*location);
  const uint64_t offset = byte_count_entry(proto, "offset", 0);
  require(offset + needed <= file->size(),
          "it takes {} bytes at offset {} of '{}', which has only {}; fetch that file again",
          needed, offset, file->path(), file->size());
  return {file_range(file, offset), byte_count_entry(proto, "length", needed)};
}

TensorReader::Bytes TensorReader::internal_bytes(const TensorProto& proto, ElementType type) const {
  const std::string* reference = find_entry(proto, in_place_key);
  if (reference && reference->size() == sizeof(InPlaceField)) {
    InPlaceField field{};
    std::memcpy(&field, reference->data(), sizeof field);
    if (field.field_number == TensorProto::kRawDataFieldNumber ||
        field.field_number == typed_field(type)) {
      return {file_range(model_, field.offset), static_cast<uint64_t>(field.size)};
    }
  }
  std::string bytes = proto.raw_data().empty() ? typed_bytes(proto, type) : proto.raw_data();
  const uint64_t size = bytes.size();
  return {std::make_shared<StoredBytes>(std::move(bytes)), size};
}

// A model must not be able to copy just any file into the converted weights. Hugging Face's cache
// links both the model and its data into a folder of blobs, so where the model's own link leads
// counts as its folder too.
std::shared_ptr<const File> TensorReader::external_file(const std::string& location) {
  std::shared_ptr<const File>& file = external_files_[location];
  if (file) return file;

  const auto require_inside = [&](bool inside) {
    require(inside, "its external data '{}' lies outside the model's folder; move it inside",
            location);
  };
  const fs::path relative = fs::path(location).lexically_normal();
  require_inside(relative.is_relative() && !is_within(relative, ".."));

  const fs::path model = fs::absolute(model_->path());
  const fs::path data = resolved(model.parent_path() / relative);
  require_inside(is_within(data, resolved(model.parent_path())) ||
                 is_within(data, resolved(model).parent_path()));
  return file = File::open(data);
}

}  // namespace decant::onnx
