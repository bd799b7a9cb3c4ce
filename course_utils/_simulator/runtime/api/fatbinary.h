// What nvcc embeds in a library for each CUDA file.
#pragma once

#include <string>
#include <string_view>

namespace sim {

struct Fatbinary {
  std::string ptx;
  std::string_view cubin;  // which lasts as long as the library is loaded
};

Fatbinary read_fatbinary(const void* wrapper);  // empty if it is none

}  // namespace sim
