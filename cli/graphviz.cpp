#include "decant/cli/graphviz.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "decant/ir/error.h"
#include "decant/ir/file.h"
#include "decant/ir/output_file.h"
#include "decant/ir/strings.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it.

namespace decant::cli {
namespace {

using TemporaryFile = std::unique_ptr<FILE, int (*)(FILE*)>;

TemporaryFile temporary_file() {
  TemporaryFile file(std::tmpfile(), std::fclose);
  require(file != nullptr, "cannot make a temporary file: {}", system_error_text());
  return file;
}

/// Runs `dot` with no shell between. Files take the place of pipes, which could fill up.
std::string render(const std::string& dot, const std::string& format) {
  const TemporaryFile input = temporary_file();
  const TemporaryFile output = temporary_file();
  require(pwrite(fileno(input.get()), dot.data(), dot.size(), 0) == std::ssize(dot),
          "cannot write a temporary file: {}", system_error_text());

  posix_spawn_file_actions_t redirections;
  posix_spawn_file_actions_init(&redirections);
  posix_spawn_file_actions_adddup2(&redirections, fileno(input.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&redirections, fileno(output.get()), STDOUT_FILENO);
  std::string program = "dot";
  std::string flag = "-T" + format;
  const std::array<char*, 3> arguments{program.data(), flag.data(), nullptr};
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, "dot", &redirections, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&redirections);
  require(failure == 0, "Graphviz's `dot` cannot be run; install Graphviz, or write a .dot file");
  int status = 0;
  require(waitpid(child, &status, 0) == child && status == 0, "Graphviz's `dot` failed");

  std::string image(lseek(fileno(output.get()), 0, SEEK_END), '\0');
  require(pread(fileno(output.get()), image.data(), image.size(), 0) == std::ssize(image),
          "cannot read a temporary file: {}", system_error_text());
  return image;
}

}  // namespace

void draw(const std::string& dot, const std::string& path) {
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  if (extension != ".dot" && extension != ".svg" && extension != ".png" && extension != ".pdf") {
    throw UsageError(concat("--graph '{}': the name must end in .svg, .png, .pdf or .dot", path));
  }
  const std::string contents = extension == ".dot" ? dot : render(dot, extension.substr(1));
  OutputFile file(path, contents.size());
  file.write(0, std::as_bytes(std::span(contents)));
  file.commit();
}

}  // namespace decant::cli
