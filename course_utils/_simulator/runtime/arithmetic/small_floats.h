// The floating-point types of 8 and 16 bits.
#pragma once

#include <stdint.h>

namespace sim {

float from_f16(uint16_t bits);
float from_bf16(uint16_t bits);
float from_e4m3(uint8_t bits);
float from_e5m2(uint8_t bits);

// To nearest, and ties to even. Any NaN becomes 0x7fff.
uint16_t to_f16(double value);
uint16_t to_bf16(double value);

}  // namespace sim
