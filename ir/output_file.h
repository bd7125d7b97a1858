#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace decant {

/// A file that appears whole or not at all. It is written under a temporary name beside its path,
/// and whatever is at that path stays until `commit`.
class OutputFile {
 public:
  /// Creates missing folders, and fails at once if the disk cannot hold `size` bytes.
  OutputFile(std::string path, uint64_t size);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Any thread may call it.
  void write(uint64_t offset, std::span<const std::byte> bytes) const;
  /// Reports the errors that a network disk defers. `commit` does so too, but of several files
  /// that belong together, all should be closed before the first is committed.
  void close();
  void commit();

 private:
  void check(bool succeeded) const;
  void discard();

  std::string path_;
  std::string temporary_path_;
  int descriptor_ = -1;
};

bool is_same_file(const std::string& a, const std::string& b);
/// Fails if writing to `path` would overwrite one of a model's source files.
void require_not_among(std::span<const std::string> sources, const std::string& path);

}  // namespace decant
