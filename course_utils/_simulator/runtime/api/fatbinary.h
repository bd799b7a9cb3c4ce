// What nvcc embeds in a library: the PTX, and the cubin that ptxas made of it.
#pragma once

#include <map>
#include <string>

namespace sim {

struct Fatbinary {
  std::string ptx;                            // empty if there is none for an H100
  std::map<std::string, unsigned> registers;  // of each thread, by the kernel's mangled name
};

Fatbinary read_fatbinary(const void* wrapper);  // as __cudaRegisterFatBinary gets it

}  // namespace sim
