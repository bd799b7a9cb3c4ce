// Catches host code that reads or writes the GPU's memory.
//
// While a launcher runs, the pages of its arrays are shut. Touching one raises a signal, whose
// handler opens that array and carries on. It records a fault unless the device was at work.
#pragma once

#include <stdint.h>

#include <string>

namespace sim {

bool is_in_launcher();   // on this thread
bool is_in_host_code();  // of that launcher: the device is not at work

// For a signal's handler. The place is the instruction that the signal came at.
void host_fault_at(void* context, const char* kind, const std::string& message);

// Until the launcher returns. Memory that allocate_global did not give out cannot be shut.
void keep_from_host(uintptr_t address);
void release_to_host(uintptr_t address);  // before it is freed

// For as long as one lives, it is the device that touches memory.
struct DeviceAtWork {
  DeviceAtWork();
  ~DeviceAtWork();
};

}  // namespace sim
