#pragma once

// Decant's public C++ interface. Every failure is a decant::Error with a message for the user.

#include "decant/api/core.h"
#include "decant/api/input_flags.h"
#include "decant/api/model.h"
#include "decant/ir/convert.h"
