#include "decant/cli/command_line.h"

int main(int argc, char** argv) {
  return decant::cli::execute(decant::cli::Program::decant, std::span(argv, argc).subspan(1));
}
