#pragma once

#include "decant/ir/ops/window.h"

// None of these has a bias: that is an Add.

namespace decant::ops {

/// (data [N, I, ...], weights [O, I, kernel...])
extern const OpDef& Convolution;
/// (data [N, G * I, ...], weights [G, O, I, kernel...])
extern const OpDef& GroupConvolution;
/// (data [N, I, ...], weights [I, O, kernel...], spatial output shape?)
extern const OpDef& ConvolutionBackpropData;
/// (data [N, G * I, ...], weights [G, I, O, kernel...], spatial output shape?)
extern const OpDef& GroupConvolutionBackpropData;

}  // namespace decant::ops
