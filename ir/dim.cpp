#include "decant/ir/dim.h"

#include <algorithm>
#include <atomic>

#include "decant/ir/error.h"

namespace decant {
namespace {

constexpr int64_t unbounded = Bounds::unbounded;

// Past these an expression tells little and costs much, so it becomes a plain unknown.
constexpr size_t max_terms = 8;
constexpr int max_weight = 48;

enum class Kind { symbol, floor_div, min, max, broadcast };

/// A factor that does not simplify: a symbol, or a function of other dimensions.
struct Atom {
  Kind kind;
  Bounds bounds;
  Dims operands;
  uint64_t serial = 0;  ///< Tells symbols apart.
  std::string label;
  int weight = 1;  ///< The number of atoms in this one's tree.
};

using Factors = std::vector<std::shared_ptr<const Atom>>;

struct Term {
  int64_t coefficient;
  Factors factors;  ///< Sorted; never empty.
};

bool is_open(int64_t end) { return end >= unbounded || end <= -unbounded; }

int64_t saturating_multiply(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  if (is_open(a) || is_open(b) || __builtin_mul_overflow(a, b, &product)) {
    return (a < 0) == (b < 0) ? unbounded : -unbounded;
  }
  return product;
}

/// Adds two lower or two upper ends; `open` is the value of an open end on that side.
int64_t add_ends(int64_t a, int64_t b, int64_t open) {
  int64_t sum = 0;
  return is_open(a) || is_open(b) || __builtin_add_overflow(a, b, &sum) ? open : sum;
}

Bounds operator+(Bounds a, Bounds b) {
  return {add_ends(a.min, b.min, -unbounded), add_ends(a.max, b.max, unbounded)};
}

Bounds operator*(Bounds a, Bounds b) {
  const auto [low, high] =
      std::minmax({saturating_multiply(a.min, b.min), saturating_multiply(a.min, b.max),
                   saturating_multiply(a.max, b.min), saturating_multiply(a.max, b.max)});
  return {low, high};
}

int64_t floor_divide(int64_t a, int64_t b) {
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return a / b - (rounded_up ? 1 : 0);
}

}  // namespace

struct Dim::Terms {
  std::vector<Term> list;  ///< Sorted by factors, which all differ; no coefficient is zero.
  Bounds bounds;           ///< Of the sum of the terms, without the Dim's constant.
  int weight = 0;
};

/// The operations that see inside a Dim.
struct DimAlgebra {
  static const std::vector<Term>& terms(const Dim& dim) {
    static const std::vector<Term> none;
    return dim.terms_ ? dim.terms_->list : none;
  }

  template <class List, class Compare>
  static std::strong_ordering compare_lists(const List& a, const List& b, Compare compare) {
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), compare);
  }

  static std::strong_ordering compare_atoms(const std::shared_ptr<const Atom>& a,
                                            const std::shared_ptr<const Atom>& b) {
    if (a == b) return std::strong_ordering::equal;
    if (a->kind != b->kind) return a->kind <=> b->kind;
    if (a->kind == Kind::symbol) return a->serial <=> b->serial;
    return compare_lists(a->operands, b->operands, compare);
  }

  static std::strong_ordering compare_factors(const Term& a, const Term& b) {
    return compare_lists(a.factors, b.factors, compare_atoms);
  }

  static std::strong_ordering compare(const Dim& a, const Dim& b) {
    if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
    return compare_lists(terms(a), terms(b), [](const Term& x, const Term& y) {
      return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient
                                            : compare_factors(x, y);
    });
  }

  static bool atom_before(const std::shared_ptr<const Atom>& a,
                          const std::shared_ptr<const Atom>& b) {
    return std::is_lt(compare_atoms(a, b));
  }

  /// The canonical form of `constant` plus terms in any order.
  static Dim sum(int64_t constant, std::vector<Term> list) {
    std::ranges::sort(list, [](auto& a, auto& b) { return std::is_lt(compare_factors(a, b)); });
    Dim::Terms merged{.bounds = {0, 0}};
    for (Term& term : list) {
      if (merged.list.empty() || std::is_neq(compare_factors(merged.list.back(), term))) {
        merged.list.push_back(std::move(term));
        continue;
      }
      int64_t& total = merged.list.back().coefficient;
      if (__builtin_add_overflow(total, term.coefficient, &total)) return Dim::any_integer();
    }
    std::erase_if(merged.list, [](const Term& term) { return term.coefficient == 0; });

    Dim result(constant);
    if (merged.list.empty()) return result;
    for (const Term& term : merged.list) {
      Bounds product{term.coefficient, term.coefficient};
      for (const auto& factor : term.factors) {
        product = product * factor->bounds;
        merged.weight += factor->weight;
      }
      merged.bounds = merged.bounds + product;
    }
    const bool too_complex = merged.list.size() > max_terms || merged.weight > max_weight;
    result.terms_ = std::make_shared<const Dim::Terms>(std::move(merged));
    return too_complex ? Dim::unknown(result.bounds()) : result;
  }

  static Dim from_atom(Atom atom) {
    if (atom.bounds.min == atom.bounds.max && !is_open(atom.bounds.min)) return atom.bounds.min;
    for (const Dim& operand : atom.operands) {
      atom.weight += operand.terms_ ? operand.terms_->weight : 0;
    }
    return sum(0, {{1, {std::make_shared<const Atom>(std::move(atom))}}});
  }

  static const Atom* lone_atom(const Dim& dim) {
    const std::vector<Term>& list = terms(dim);
    if (dim.constant_ != 0 || list.size() != 1) return nullptr;
    if (list[0].coefficient != 1 || list[0].factors.size() != 1) return nullptr;
    return list[0].factors[0].get();
  }

  /// An associative, commutative and idempotent function, kept as the sorted set of its operands.
  static Dim set_function(Kind kind, const Dim& a, const Dim& b, Bounds bounds) {
    Dims operands;
    for (const Dim* dim : {&a, &b}) {
      const Atom* atom = lone_atom(*dim);
      const Dims& more = atom && atom->kind == kind ? atom->operands : Dims{*dim};
      operands.insert(operands.end(), more.begin(), more.end());
    }
    std::ranges::sort(operands, [](auto& x, auto& y) { return std::is_lt(compare(x, y)); });
    operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
    return from_atom({kind, bounds, std::move(operands)});
  }

  static Dim multiply(const Dim& a, const Dim& b) {
    std::vector<Term> left = terms(a);
    std::vector<Term> right = terms(b);
    left.push_back({a.constant_, {}});
    right.push_back({b.constant_, {}});
    std::vector<Term> products;
    for (const Term& x : left) {
      for (const Term& y : right) {
        Term& product = products.emplace_back();
        if (__builtin_mul_overflow(x.coefficient, y.coefficient, &product.coefficient)) {
          return Dim::any_integer();
        }
        std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors), atom_before);
      }
    }
    const int64_t constant = products.back().coefficient;
    products.pop_back();
    return sum(constant, std::move(products));
  }

  /// a / b where b is one term that divides every term of a.
  static std::optional<Dim> divide_by_term(const Dim& a, const Dim& b) {
    if (a.constant_ != 0 || b.constant_ != 0 || terms(b).size() != 1) return std::nullopt;
    const Term& divisor = terms(b)[0];
    if (divisor.coefficient < 0) return std::nullopt;
    Dim quotient;
    for (const Term& term : terms(a)) {
      if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
      if (!std::ranges::includes(term.factors, divisor.factors, atom_before)) return std::nullopt;
      Term rest{term.coefficient / divisor.coefficient, {}};
      std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(rest.factors),
                                  atom_before);
      quotient = quotient + (rest.factors.empty() ? Dim(rest.coefficient) : sum(0, {rest}));
    }
    return quotient;
  }

  /// Takes the multiples of a positive `divisor` out of the division, so that equal results have
  /// equal forms.
  static Dim divide_by_number(const Dim& a, int64_t divisor) {
    std::vector<Term> whole;
    std::vector<Term> rest;
    for (const Term& term : terms(a)) {
      if (term.coefficient % divisor == 0) {
        whole.push_back({term.coefficient / divisor, term.factors});
      } else {
        rest.push_back(term);
      }
    }
    Dim quotient = sum(floor_divide(a.constant_, divisor), std::move(whole));
    if (rest.empty()) return quotient;

    const int64_t leftover = a.constant_ % divisor;
    const Dim remainder = sum(leftover < 0 ? leftover + divisor : leftover, std::move(rest));
    const auto divide = [&](int64_t end) {
      return is_open(end) ? end : floor_divide(end, divisor);
    };
    const Bounds bounds{divide(remainder.bounds().min), divide(remainder.bounds().max)};
    return quotient + from_atom({Kind::floor_div, bounds, {remainder, divisor}});
  }

  static std::string print(const Atom& atom) {
    if (atom.kind == Kind::symbol) return atom.label.empty() ? "?" : atom.label;
    std::vector<std::string> operands;
    for (const Dim& operand : atom.operands) {
      operands.push_back(to_string(operand));
    }
    if (atom.kind == Kind::floor_div) return concat("floor(({})/{})", operands[0], operands[1]);
    if (atom.kind == Kind::min) return concat("min({})", join(operands, ","));
    if (atom.kind == Kind::max) return concat("max({})", join(operands, ","));
    operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
    return operands.size() == 1 ? operands[0] : concat("broadcast({})", join(operands, ","));
  }
};

Dim Dim::symbol(std::string label, Bounds bounds) {
  static std::atomic<uint64_t> symbols_made = 0;
  return DimAlgebra::from_atom({Kind::symbol, bounds, {}, ++symbols_made, std::move(label)});
}

int64_t Dim::value() const {
  require(is_static(), "a fixed size is needed, found {}", *this);
  return constant_;
}

Bounds Dim::bounds() const {
  const Bounds constant{constant_, constant_};
  return terms_ ? terms_->bounds + constant : constant;
}

std::string Dim::label() const {
  const Atom* atom = DimAlgebra::lone_atom(*this);
  return atom ? atom->label : "";
}

bool operator==(const Dim& a, const Dim& b) { return std::is_eq(DimAlgebra::compare(a, b)); }

Dim operator+(const Dim& a, const Dim& b) {
  Dim result = a.is_static() ? b : a;
  if (__builtin_add_overflow(a.constant_, b.constant_, &result.constant_)) {
    return Dim::any_integer();
  }
  if (a.is_static() || b.is_static()) return result;
  std::vector<Term> terms = a.terms_->list;
  terms.insert(terms.end(), b.terms_->list.begin(), b.terms_->list.end());
  return DimAlgebra::sum(result.constant_, std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (!a.is_static() || !b.is_static()) return DimAlgebra::multiply(a, b);
  int64_t product = 0;
  return __builtin_mul_overflow(a.constant_, b.constant_, &product) ? Dim::any_integer() : product;
}

Dim floor_div(const Dim& a, const Dim& b) {
  require(b != 0, "division of {} by zero", a);
  if (b == -1) return a * -1;
  if (a.is_static() && b.is_static()) return floor_divide(a.value(), b.value());
  if (b.is_static() && b.value() > 0) return DimAlgebra::divide_by_number(a, b.value());
  if (a == b) return 1;
  if (const auto quotient = DimAlgebra::divide_by_term(a, b)) return *quotient;
  const bool natural = a.bounds().min >= 0 && b.bounds().min >= 0;
  const Bounds bounds = natural ? Bounds{0, a.bounds().max} : Bounds{-unbounded, unbounded};
  return DimAlgebra::from_atom({Kind::floor_div, bounds, {a, b}});
}

Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a - 1, b) + 1; }

Dim min(const Dim& a, const Dim& b) {
  if (is_less(b, a) == false) return a;
  if (is_less(a, b) == false) return b;
  const Bounds x = a.bounds();
  const Bounds y = b.bounds();
  return DimAlgebra::set_function(Kind::min, a, b,
                                  {std::min(x.min, y.min), std::min(x.max, y.max)});
}

Dim max(const Dim& a, const Dim& b) {
  if (is_less(a, b) == false) return a;
  if (is_less(b, a) == false) return b;
  const Bounds x = a.bounds();
  const Bounds y = b.bounds();
  return DimAlgebra::set_function(Kind::max, a, b,
                                  {std::max(x.min, y.min), std::max(x.max, y.max)});
}

std::optional<Dim> broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const bool a_may_stretch = may_equal(a, 1);
  const bool b_may_stretch = may_equal(b, 1);
  if (!a_may_stretch && !b_may_stretch) return merge(a, b);
  if (!a_may_stretch) return a;
  if (!b_may_stretch) return b;
  const Bounds x = a.bounds();
  const Bounds y = b.bounds();
  return DimAlgebra::set_function(Kind::broadcast, a, b,
                                  {std::min(x.min, y.min), std::max(x.max, y.max)});
}

std::optional<Dim> merge(const Dim& a, const Dim& b) {
  if (!may_equal(a, b)) return std::nullopt;
  return b.is_static() ? b : a;
}

bool may_equal(const Dim& a, const Dim& b) {
  if (a == b) return true;
  return is_less(a, b) != true && is_less(b, a) != true;
}

std::optional<bool> is_less(const Dim& a, const Dim& b) {
  if (a.bounds().max < b.bounds().min && !is_open(a.bounds().max)) return true;
  if (a.bounds().min >= b.bounds().max) return false;
  if (a.is_static() && b.is_static()) return a.value() < b.value();
  const Bounds gap = (b - a).bounds();
  if (gap.min > 0) return true;
  if (gap.max <= 0) return false;
  return std::nullopt;
}

std::string to_string(const Dim& dim) {
  if (dim.is_static()) return std::to_string(dim.constant_);
  std::string text;
  for (const Term& term : dim.terms_->list) {
    std::vector<std::string> factors;
    if (term.coefficient != 1) factors.push_back(std::to_string(term.coefficient));
    for (const auto& factor : term.factors) {
      factors.push_back(DimAlgebra::print(*factor));
    }
    if (!text.empty() && term.coefficient > 0) text += '+';
    text += join(factors, "*");
  }
  if (dim.constant_ != 0) text += concat("{:+}", dim.constant_);
  if (text.find('?') == std::string::npos && text.find("..") == std::string::npos) return text;

  // An expression over nameless symbols means nothing to a reader; its bounds do.
  const Bounds bounds = dim.bounds();
  const std::string low = bounds.min > 0 ? std::to_string(bounds.min) : "";
  const std::string high = is_open(bounds.max) ? "" : std::to_string(bounds.max);
  return low.empty() && high.empty() ? "?" : low + ".." + high;
}

}  // namespace decant
