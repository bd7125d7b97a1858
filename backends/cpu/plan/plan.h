// A run of a program's operations for concrete shapes: a flat list of steps over fixed addresses.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "decant/backends/cpu/compute/machine.h"
#include "decant/backends/cpu/plan/program.h"

namespace decant::cpu {

// A value that passes from one plan to the next.
struct LiveValue {
  ValueId id;
  Tensor tensor;
  bool is_known = false;  // it follows from shapes alone, so plans may depend on its contents
};

using LiveValues = std::vector<LiveValue>;

struct Buffer {
  enum class Kind {
    arena,     // `place` is its offset in the request's arena
    input,     // `place` is its index among the plan's inputs
    output,    // allocated in each run; `place` is its index among the plan's outputs
    constant,  // `contents` holds it
  };

  Kind kind = Kind::arena;
  int64_t bytes = 0;
  int64_t place = 0;
  std::shared_ptr<const Known> contents;
};

// The first element of an operand. It converts to whichever pointer a step asks for.
struct Pointer {
  template <typename T>
  operator T*() const {
    return reinterpret_cast<T*>(address);
  }

  std::byte* address;
};

// What a step is called and what it costs, for profiles.
struct Work {
  std::string_view kernel;
  double flops = 0;
  double bytes = 0;  // of weights; the planner adds those of the operands
  std::string_view variant;
};

struct Step {
  struct Place {
    int buffer;
    int64_t offset;  // in bytes
  };

  const Operation* operation;
  Work work;
  std::vector<Place> operands;
  std::function<void(const Machine&, std::span<const Pointer>)> run;
};

struct Plan {
  struct Output {
    ValueId id;
    int buffer;
    ElementType type;
    Ints dims;
    bool is_known;
  };

  // The operation at which the plan stops, because the shapes of its outputs depend on data. If
  // there is none, this is their count, and the outputs are the program's results.
  size_t end = 0;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Output> outputs;
  int64_t arena_bytes = 0;
};

// Plans the operations from `begin` on, for inputs with these shapes and known contents.
Plan make_plan(const Program& program, const Machine& machine, size_t begin,
               const LiveValues& inputs);

}  // namespace decant::cpu
