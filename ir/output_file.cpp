#include "decant/ir/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <utility>

#include "decant/ir/error.h"
#include "decant/ir/file.h"

namespace decant {
namespace {

/// Blocks that are allocated in one piece are also quicker to write, and to rename over a file.
bool reserve([[maybe_unused]] int descriptor, [[maybe_unused]] uint64_t size) {
#ifdef __linux__
  if (size > 0 && fallocate(descriptor, 0, 0, static_cast<off_t>(size)) != 0) {
    return errno != ENOSPC && errno != EDQUOT && errno != EFBIG;
  }
#endif
  return true;
}

}  // namespace

OutputFile::OutputFile(std::string path, uint64_t size) : path_(std::move(path)) {
  const std::filesystem::path folder = std::filesystem::path(path_).parent_path();
  std::error_code problem;
  if (!folder.empty()) std::filesystem::create_directories(folder, problem);
  require(!problem, "cannot create the folder '{}': {}", folder.string(), problem.message());

  struct stat existing{};
  const bool replaces = stat(path_.c_str(), &existing) == 0;
  require(!replaces || S_ISREG(existing.st_mode),
          "cannot write '{}': something other than a file has that name", path_);

  temporary_path_ = folder / concat(".decant-{:08x}.tmp", std::random_device()());
  // A replacement is no more readable than the file it replaces.
  const mode_t mode = replaces ? existing.st_mode & 0666 : 0666;
  descriptor_ = open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  check(descriptor_ >= 0);
  if (!reserve(descriptor_, size)) {
    const std::string reason = system_error_text();
    discard();
    fail("cannot write {} bytes to '{}': {}", size, path_, reason);
  }
}

OutputFile::~OutputFile() { discard(); }

void OutputFile::write(uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    check(count > 0);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void OutputFile::close() {
  if (descriptor_ >= 0) check(::close(std::exchange(descriptor_, -1)) == 0);
}

void OutputFile::commit() {
  close();
  check(rename(temporary_path_.c_str(), path_.c_str()) == 0);
  temporary_path_.clear();
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded) fail("cannot write '{}': {}", path_, system_error_text());
}

void OutputFile::discard() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  return std::filesystem::equivalent(a, b, missing);
}

void require_not_among(std::span<const std::string> sources, const std::string& path) {
  for (const std::string& source : sources) {
    require(!is_same_file(source, path),
            "the output would overwrite '{}', which is part of the source model; choose another "
            "name or folder",
            source);
  }
}

}  // namespace decant
