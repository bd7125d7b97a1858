#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace decant {

/// An open file that any thread may read. It is read and never mapped, so its pages do not count
/// as our memory, and a file that is cut short gives an error rather than a signal.
class File {
 public:
  /// Fails, naming the path, unless it leads to a readable regular file.
  static std::shared_ptr<const File> open(const std::string& path);

  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }

  /// Fills `out` from `offset` on. Fails if the file has been written to since it was opened.
  void read(uint64_t offset, std::span<std::byte> out) const;
  /// The first `limit` bytes, or the whole of a shorter file.
  std::string read_text(uint64_t limit = UINT64_MAX) const;

 private:
  File(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  std::string path_;
  int descriptor_;
  uint64_t size_ = 0;
  int64_t modified_ = 0;
};

/// The operating system's words for the current `errno`.
std::string system_error_text();

}  // namespace decant
