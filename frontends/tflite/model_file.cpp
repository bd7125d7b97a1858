#include "decant/frontends/tflite/model_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "decant/frontends/tflite/reader.h"
#include "decant/frontends/tflite/sparsity.h"

namespace decant::tflite {
namespace {

std::shared_ptr<const uint8_t> map_start(const std::string& path, size_t size) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const std::string reason = system_error_text();
  close(descriptor);
  require(start != MAP_FAILED, "cannot read the file: {}", reason);
  return {static_cast<const uint8_t*>(start),
          [start, size](const uint8_t*) { munmap(start, size); }};
}

}  // namespace

bool recognizes(std::string_view start) {
  return start.size() >= 8 && start.substr(4, 4) == "TFL3";
}

ElementType type_of(const schema::Tensor& tensor) {
  using enum ElementType;
  using enum schema::TensorType;
  static const std::map<schema::TensorType, ElementType> types{
      {BOOL, boolean}, {STRING, string}, {BFLOAT16, bf16}, {FLOAT16, f16}, {FLOAT32, f32},
      {FLOAT64, f64},  {INT2, i2},       {INT4, i4},       {INT8, i8},     {INT16, i16},
      {INT32, i32},    {INT64, i64},     {UINT4, u4},      {UINT8, u8},    {UINT16, u16},
      {UINT32, u32},   {UINT64, u64}};
  const auto found = types.find(tensor.type());
  require(found != types.end(), "the tensor '{}' has the type {} ({}), which is not supported here",
          text_of(tensor.name()), EnumNameTensorType(tensor.type()),
          static_cast<int>(tensor.type()));
  return found->second;
}

ModelFile::ModelFile(const std::string& path) : file_(File::open(path)) {
  constexpr uint32_t max_depth = 16;
  constexpr uint32_t max_tables = 20'000'000;
  const size_t size = std::min<uint64_t>(file_->size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  mapping_ = map_start(path, size);
  flatbuffers::Verifier verifier(mapping_.get(), size, max_depth, max_tables);
  require(schema::VerifyModelBuffer(verifier),
          "this TFLite model is damaged or cut short; download or export it again");
  require(model().version() == 3,
          "this is version {} of TFLite's format, and Decant reads version 3", model().version());
}

std::string ModelFile::op_name(const schema::Operator& op) const {
  const schema::OperatorCode& code = entry(model().codes(), op.code_index(), "operator code");
  const auto builtin =
      static_cast<schema::Builtin>(std::max<int>(code.short_builtin(), code.builtin()));
  if (builtin == schema::Builtin::CUSTOM) return text_of(code.custom());
  const std::string name = EnumNameBuiltin(builtin);
  return name.empty() ? concat("built-in op {}", static_cast<int>(builtin)) : name;
}

std::optional<Constant> ModelFile::contents_of(const schema::Tensor& tensor) const {
  require(tensor.external_buffer() == 0, "weights in other files are not supported");
  const Ints dims = ints_of(tensor.shape());
  if (contains(dims, 0)) return Tensor(type_of(tensor), dims);
  if (tensor.buffer() == 0) return std::nullopt;
  const schema::Buffer& buffer = entry(model().buffers(), tensor.buffer(), "buffer");
  uint64_t offset = buffer.offset();
  uint64_t size = offset > 1 ? buffer.size() : 0;
  if (buffer.data() && buffer.data()->size() > 0) {
    offset = buffer.data()->data() - mapping_.get();
    size = buffer.data()->size();
  }
  if (size == 0) return std::nullopt;

  const ElementType type = type_of(tensor);
  const std::string name = text_of(tensor.name());
  require(type != ElementType::string, "the constant '{}' holds strings, which is not supported",
          name);
  require(offset <= file_->size() && size <= file_->size() - offset,
          "the file is cut short before the end of '{}'; download or export it again", name);
  if (tensor.sparsity()) {
    const Constant stored(type, {static_cast<int64_t>(size * 8 / bit_width(type))},
                          file_range(file_, offset));
    return densified(stored.load(), dims, *tensor.sparsity());
  }
  Constant contents(type, dims, file_range(file_, offset));
  require(contents.byte_size() <= size, "the constant '{}' is {}{}, but has {} bytes", name, type,
          dims, size);
  return contents;
}

}  // namespace decant::tflite
