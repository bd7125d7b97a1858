#include "decant/frontends/protobuf/skim.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <climits>
#include <optional>

#include "decant/ir/error.h"

namespace decant::protobuf {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

// Smaller fields are copied unopened: reading them later would cost a system call each.
constexpr int large_field_size = 2048;
constexpr int read_block_size = 8192;

class FileStream : public io::CopyingInputStream {
 public:
  explicit FileStream(const File& file) : file_(file) {}

  int Read(void* buffer, int size) override {
    const int64_t offset = position_;
    size = Skip(size);
    file_.read(offset, {static_cast<std::byte*>(buffer), static_cast<size_t>(size)});
    return size;
  }

  int Skip(int size) override {
    size = std::min<int64_t>(size, file_.size() - position_);
    position_ += size;
    return size;
  }

 private:
  const File& file_;
  int64_t position_ = 0;
};

class Skimmer {
 public:
  Skimmer(const File& file, const SkimPlan& plan)
      : plan_(plan), file_(file), blocks_(&file_, read_block_size) {}

  // Reads a message that starts at the current position.
  std::string message(int content, int size) {
    check(input_.IncrementRecursionDepth());
    const int end = input_.CurrentPosition() + size;
    std::string skimmed;
    {
      io::StringOutputStream sink(&skimmed);
      io::CodedOutputStream output(&sink);
      while (input_.CurrentPosition() < end) {
        field(content, end, output);
      }
    }
    check(input_.CurrentPosition() == end);
    input_.DecrementRecursionDepth();
    return skimmed;
  }

 private:
  void check(bool well_formed) const {
    require(well_formed, "this is not {}, or it is damaged", plan_.format);
  }

  std::optional<int> content_of(int parent, int field_number) const {
    for (const Step& step : plan_.steps) {
      if (step.parent == parent && step.field_number == field_number) return step.child;
    }
    return std::nullopt;
  }

  void field(int parent, int parent_end, io::CodedOutputStream& output) {
    const uint32_t tag = input_.ReadTag();
    const int number = Wire::GetTagFieldNumber(tag);
    if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      check(Wire::SkipField(&input_, tag, &output));
      return;
    }

    int size = 0;
    check(input_.ReadVarintSizeAsInt(&size));
    const std::optional<int> content = content_of(parent, number);
    const int missing = size - (parent_end - input_.CurrentPosition());
    if (missing > 0 && content && parent == 0) {
      fail("the file is cut short by at least {} bytes; download or export it again", missing);
    }
    check(missing <= 0);

    if (content == unread) {
      check(input_.Skip(size));
    } else if (!content || size < large_field_size) {
      check(input_.ReadString(&copy_, size));
      Wire::WriteBytes(number, copy_, &output);
    } else if (content == payload) {
      output.WriteString(plan_.refer_to({number, input_.CurrentPosition(), size}));
      check(input_.Skip(size));
    } else {
      Wire::WriteBytes(number, message(*content, size), &output);
    }
  }

  const SkimPlan& plan_;
  FileStream file_;
  io::CopyingInputStreamAdaptor blocks_;
  io::CodedInputStream input_{&blocks_};
  std::string copy_;
};

}  // namespace

std::string skim(const File& file, const SkimPlan& plan) {
  require(file.size() < INT_MAX, "the file has {} bytes, but {} holds less than 2 GiB; {}",
          file.size(), plan.format, plan.advice_if_large);
  return Skimmer(file, plan).message(0, file.size());
}

}  // namespace decant::protobuf
