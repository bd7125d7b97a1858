#include "decant/ir/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "decant/ir/error.h"

namespace decant {
namespace {

struct stat status_of(int descriptor, const std::string& path) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail("cannot read '{}': {}", path, system_error_text());
  return status;
}

int64_t modification_time(const struct stat& status) {
#ifdef __APPLE__
  const timespec time = status.st_mtimespec;
#else
  const timespec time = status.st_mtim;
#endif
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

std::string system_error_text() { return std::generic_category().message(errno); }

std::shared_ptr<const File> File::open(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail("cannot open '{}': {}; check the path", path, system_error_text());
  std::shared_ptr<File> file(new File(path, descriptor));
  const struct stat status = status_of(descriptor, path);
  require(!S_ISDIR(status.st_mode), "'{}' is a folder; name a file in it", path);
  require(S_ISREG(status.st_mode), "'{}' is not a regular file; save its contents to one", path);
  file->size_ = status.st_size;
  file->modified_ = modification_time(status);
  return file;
}

File::~File() { close(descriptor_); }

void File::read(uint64_t offset, std::span<std::byte> out) const {
  require(offset <= size_ && out.size() <= size_ - offset,
          "'{}' is cut short: it has {} bytes, but {} are needed at offset {}", path_, size_,
          out.size(), offset);
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count == 0) break;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("cannot read '{}': {}", path_, system_error_text());
    out = out.subspan(count);
    offset += count;
  }
  const struct stat status = status_of(descriptor_, path_);
  require(out.empty() && status.st_size == size_ && modification_time(status) == modified_,
          "'{}' has changed since the model was read; read the model again", path_);
}

std::string File::read_text(uint64_t limit) const {
  std::string text(std::min(limit, size_), '\0');
  read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace decant
