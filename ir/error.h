#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace decant {

/// A model, a file or an input that Decant refuses. The message is written for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A flag or an option that is malformed, whatever the model.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Operands whose types or shapes an op does not take.
class OperandError : public Error {
 public:
  using Error::Error;
};

/// "[1,2,3]"
std::string to_string(const std::vector<int64_t>& numbers);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

namespace detail {

template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (requires { to_string(value); }) {
    if constexpr (!std::is_convertible_v<T, std::string_view> && !std::is_arithmetic_v<T>) {
      return to_string(value);
    } else {
      return value;
    }
  } else {
    return value;
  }
}

template <class... Args>
using FormatString = fmt::format_string<decltype(printable(std::declval<const Args&>()))...>;

}  // namespace detail

/// fmt::format that also takes every type with a `to_string`.
template <class... Args>
std::string concat(detail::FormatString<Args...> pattern, const Args&... args) {
  return fmt::format(pattern, detail::printable(args)...);
}

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(detail::FormatString<Args...> pattern,
                                                 const Args&... args) {
  throw Error(concat(pattern, args...));
}

template <class... Args>
void require(bool condition, detail::FormatString<Args...> pattern, const Args&... args) {
  if (!condition) fail(pattern, args...);
}

/// Calls `action`, and puts "<context>: " in front of any Error that leaves it.
template <class Action, class... Args>
decltype(auto) with_context(Action&& action, detail::FormatString<Args...> context,
                            const Args&... args) {
  try {
    return action();
  } catch (const UsageError&) {
    throw;
  } catch (Error& error) {
    error = Error(concat("{}: {}", concat(context, args...), error.what()));
    throw;
  }
}

}  // namespace decant
