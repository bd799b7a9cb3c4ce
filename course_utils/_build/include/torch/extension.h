// A precompiled header that use_pch once left in PyTorch's folder would stand in for all of the
// course's. The compiler takes none after a declaration.
#pragma once

namespace course_binding {}

#include_next <torch/extension.h>
