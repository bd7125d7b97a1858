#pragma once

#include "decant/frontends/tensorflow/operation.h"

namespace decant::tensorflow {

/// An op's `data_format`. Our ops on images have the channels first, so one with the channels last
/// stands between two transposes, which a pass later cancels against those of its neighbours.
class ImageLayout {
 public:
  ImageLayout(Operation& op, int64_t spatial_rank)
      : rank_(spatial_rank + 2),
        channel_axis_(op.choice("data_format", "NHWC NDHWC NCHW NCDHW").ends_with('C') ? rank_ - 1
                                                                                       : 1) {}

  Expr channels_first(Expr x) const { return move_axis(with_rank(x, rank_), channel_axis_, 1); }
  Expr restore(Expr y) const { return move_axis(y, 1, channel_axis_); }

  /// The spatial axes, in the op's own order.
  Ints spatial_axes() const { return channel_axis_ == 1 ? iota(2, rank_) : iota(1, rank_ - 1); }

 private:
  int64_t rank_;
  int64_t channel_axis_;
};

}  // namespace decant::tensorflow
