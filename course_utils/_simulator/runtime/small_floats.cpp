// half and bfloat16: a sign, `exponent_bits` of exponent, and the rest of 16 bits as mantissa.
#include <math.h>
#include <sim/runtime.h>

namespace sim {

uint16_t to_16_bits(double value, int exponent_bits) {
  if (isnan(value)) return 0x7fff;
  const int mantissa_bits = 15 - exponent_bits, least_exponent = 2 - (1 << (exponent_bits - 1));
  const double infinity = ((1 << exponent_bits) - 1) << mantissa_bits;
  const int exponent = fmax(fmin(logb(value), 1000), least_exponent);
  // The leading one, or a mantissa that rounds up, carries into the exponent.
  const double bits = nearbyint(ldexp(fabs(value), mantissa_bits - exponent)) +
                      ((exponent - least_exponent) << mantissa_bits);
  return (signbit(value) ? 0x8000 : 0) | uint16_t(fmin(bits, infinity));
}

float from_16_bits(uint16_t bits, int exponent_bits) {
  const int mantissa_bits = 15 - exponent_bits, bias = (1 << (exponent_bits - 1)) - 1;
  const int exponent = (bits & 0x7fff) >> mantissa_bits, one = 1 << mantissa_bits;
  const int mantissa = bits % one;
  float size = ldexpf(exponent ? one + mantissa : 2 * mantissa, exponent - bias - mantissa_bits);
  if (exponent == 2 * bias + 1) size = mantissa ? NAN : INFINITY;
  return bits & 0x8000 ? -size : size;
}

}  // namespace sim
