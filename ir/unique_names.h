#pragma once

#include <string>
#include <unordered_map>

namespace decant {

/// Hands out names that differ from one another.
class UniqueNames {
 public:
  /// Takes `name`, and tells whether it was free.
  bool reserve(const std::string& name) { return next_suffix_.emplace(name, 1).second; }

  /// `wanted` if it is free, and otherwise `wanted_1`, `wanted_2` or the like.
  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    while (!reserve(name)) {
      name = wanted + "_" + std::to_string(next_suffix_[wanted]++);
    }
    return name;
  }

 private:
  std::unordered_map<std::string, size_t> next_suffix_;
};

}  // namespace decant
