// Takes the place of Thrust's configuration, which would bring in much of the C++ library.
#pragma once

#define THRUST_NAMESPACE_BEGIN namespace thrust {
#define THRUST_NAMESPACE_END }
