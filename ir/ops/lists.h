#pragma once

// Our own ops on sequences and optionals, which are vectors of tensors. ShapeOf, Concat, Gather and
// Slice work on them as on any vector.

#include "decant/ir/op.h"

namespace decant::ops {

/// (items...). Takes a Parameter's attributes: `element_type` says which kind of list to make, and
/// the others give the type of the items if there are none.
extern const OpDef& MakeList;
/// (list, position): one item. The position may count from the back.
extern const OpDef& ListItem;
/// (data, lengths): a sequence of the data's parts along `axis`. Unless `keep_dims`, each part has
/// the length 1 and loses that axis.
extern const OpDef& SplitToList;
/// A sequence's items joined along `axis`, which is one of theirs if `keep_dims`, or else new.
extern const OpDef& ConcatList;

}  // namespace decant::ops
