#pragma once

// Recurrent layers over whole sequences. With D directions, G gates and H hidden units, each takes
//
//   (x [N, T, I], hidden [N, D, H], cell [N, D, H] for LSTM only, lengths [N],
//    input weights [D, G * H, I], hidden weights [D, G * H, H], bias [D, G * H])
//
// and gives (y [N, D, T, H], the last hidden state, the last cell state for LSTM only). Beyond a
// sample's length y is zero and the states stay as they are. `activations` are among sigmoid, tanh
// and relu. A `clip` other than 0 bounds what the gates' activations are given.

#include "decant/ir/op.h"

namespace decant {

enum class Direction { forward, reverse, bidirectional };

namespace attr {
inline constexpr Attr<Direction> direction{"direction", "forward reverse bidirectional"};
inline constexpr Attr<int64_t> hidden_size{"hidden_size"};
inline constexpr Attr<Strings> activations{"activations"};
inline constexpr Attr<Reals> activations_alpha{"activations_alpha"};
inline constexpr Attr<Reals> activations_beta{"activations_beta"};
inline constexpr Attr<double> clip{"clip"};
inline constexpr Attr<bool> linear_before_reset{"linear_before_reset"};
}  // namespace attr

namespace ops {
extern const OpDef& RNNSequence;
/// The gates are update, reset, candidate. With `linear_before_reset` the bias has a fourth part,
/// which the reset gate scales along with the hidden state's product.
extern const OpDef& GRUSequence;
/// The gates are forget, input, candidate, output.
extern const OpDef& LSTMSequence;
}  // namespace ops

}  // namespace decant
