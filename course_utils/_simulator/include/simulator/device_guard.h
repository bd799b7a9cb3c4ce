// Appended to every classic extension. PyTorch's device guards, which its indexing uses too, need
// this for any tensor that says it is on a GPU. A build for the CPU has none of its own.
#pragma once

#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace course_binding {

struct OnlyCard : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
  c10::Device getDevice() const override { return {c10::kCUDA, 0}; }
  c10::Device exchangeDevice(c10::Device) const override { return getDevice(); }
};

// Called before and after each call, so that the rest of the process keeps PyTorch's own.
extern "C" __attribute__((visibility("default"))) void course_swap_device_guard() {
  static const OnlyCard only_card{};
  static const c10::impl::DeviceGuardImplInterface* other = &only_card;
  other = c10::impl::device_guard_impl_registry[size_t(c10::kCUDA)].exchange(other);
}

}  // namespace course_binding
