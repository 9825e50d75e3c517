// Under NVRTC, CuPy's header of this name supplies these parts of the C++ library.
#pragma once

#include <type_traits>
#include <utility>
#include <limits>
