#pragma once

#include <gtest/gtest.h>

#include "decant/ir/error.h"

namespace decant {

/// Succeeds if `action` throws an Error whose message holds `phrase`.
template <class Action>
testing::AssertionResult refuses(Action action, std::string_view phrase) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(phrase) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was refused";
}

}  // namespace decant
