#pragma once

// Ops on tensors of UTF-8 strings. All but the first two are our own.

#include "decant/ir/op.h"

namespace decant {

namespace attr {
inline constexpr Attr<std::string> delimiter{"delimiter"};
inline constexpr Attr<int64_t> max_splits{"max_splits"};
inline constexpr Attr<bool> upper{"upper"};
}  // namespace attr

namespace ops {
/// -> (where each string begins, where it ends, the bytes of all), and back.
extern const OpDef &StringTensorUnpack, &StringTensorPack;
/// (front, back), which broadcast.
extern const OpDef& StringConcat;
/// -> (the parts along a new last axis, padded with empty strings; how many each string has).
/// Without a `delimiter`, runs of blanks separate. A negative `max_splits` sets no limit.
extern const OpDef& StringSplit;
/// To `upper` or lower case. Text that is not ASCII is an error.
extern const OpDef& ChangeCase;
/// From numbers to their shortest exact decimal text, or back, as `destination_type` says.
extern const OpDef& ConvertText;
}  // namespace ops

}  // namespace decant
