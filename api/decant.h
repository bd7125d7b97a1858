#pragma once

// Decant's public C++ interface. Every failure is a decant::Error with a message for the user.

#include "decant/api/check.h"
#include "decant/api/core.h"
#include "decant/api/flag_grammar.h"
#include "decant/api/flags.h"
#include "decant/api/inspect.h"
#include "decant/api/model.h"
#include "decant/ir/convert.h"
#include "decant/passes/preprocess.h"
