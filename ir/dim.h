#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace decant {

/// A closed range of integers. An end at `unbounded` or `-unbounded` is open.
struct Bounds {
  static constexpr int64_t unbounded = std::numeric_limits<int64_t>::max();

  int64_t min = 0;
  int64_t max = unbounded;

  bool operator==(const Bounds&) const = default;
};

/// The size of an axis, or an element of a small integer tensor: a number, or a polynomial over
/// bounded symbols in one canonical form. Floor division, min, max and broadcast that do not
/// simplify become opaque factors.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}

  /// A new symbol, equal to no other. `label` is only for display.
  static Dim symbol(std::string label, Bounds bounds = {});
  /// A size about which only the bounds are known.
  static Dim unknown(Bounds bounds = {}) { return symbol({}, bounds); }
  /// An integer about which nothing is known, not even its sign.
  static Dim any_integer() { return unknown({-Bounds::unbounded, Bounds::unbounded}); }

  bool is_static() const { return terms_ == nullptr; }
  /// Fails unless the dimension is static.
  int64_t value() const;
  Bounds bounds() const;
  /// The label of a lone symbol; empty for anything else.
  std::string label() const;

  /// True when both are equal for every value of their symbols. `!=` thus means "not known to be
  /// equal"; see `may_equal`.
  friend bool operator==(const Dim& a, const Dim& b);

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

  friend std::string to_string(const Dim& dim);

 private:
  friend struct DimAlgebra;
  struct Terms;

  int64_t constant_;
  std::shared_ptr<const Terms> terms_;
};

using Dims = std::vector<Dim>;

Dim floor_div(const Dim& a, const Dim& b);
/// For a positive `b`.
Dim ceil_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// The size that NumPy broadcasting gives; nothing if the two cannot broadcast.
std::optional<Dim> broadcast(const Dim& a, const Dim& b);
/// The more telling of two dimensions that must be equal; nothing if they cannot be.
std::optional<Dim> merge(const Dim& a, const Dim& b);

/// False only when the two differ for every value of their symbols.
bool may_equal(const Dim& a, const Dim& b);
/// Whether a < b, if that is the same for every value of their symbols.
std::optional<bool> is_less(const Dim& a, const Dim& b);

}  // namespace decant
