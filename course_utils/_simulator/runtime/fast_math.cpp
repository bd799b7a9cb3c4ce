// A GPU's fast exponential and logarithm go through base 2. Rounding that change of base is their
// main error, and it is reproduced here. The last bits of the hardware's approximations are not.
#include <math.h>
#include <sim/runtime.h>

namespace sim {

float fast_exp(float x) { return exp2f(x * float(M_LOG2E)); }
float fast_log(float x) { return log2f(x) * float(M_LN2); }

}  // namespace sim

// Under --use_fast_math, the linker's --wrap sends a cell's calls here.
#pragma GCC visibility push(default)
extern "C" float __wrap_expf(float x) { return sim::fast_exp(x); }
extern "C" float __wrap_logf(float x) { return sim::fast_log(x); }
#pragma GCC visibility pop
