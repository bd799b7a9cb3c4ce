// A stack that code can leave and come back to. Each simulated thread runs on one.
#pragma once

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

namespace sim {

// A point at which code can go on.
struct Context {
#ifdef __x86_64__
  uint64_t registers[8];
#else
  jmp_buf registers;
#endif
};

extern Context scheduler;

void switch_context(Context& from, Context& to);

class Fiber {
 public:
  // Fibers are made on first use and kept. Each calls `body`, which must not return, whenever it is
  // entered at the top.
  static Fiber& numbered(size_t number, void (*body)());

  void suspend() { switch_context(suspended, scheduler); }
  bool owns(uintptr_t address) const { return address - stack_ < kStackBytes; }
  size_t depth_of(uintptr_t address) const { return stack_ + kStackBytes - 1 - address; }

 private:
  // A GPU gives a thread up to 512 KiB of local memory. Only touched pages cost anything.
  static constexpr size_t kStackBytes = 640 * 1024;

  Fiber(size_t number, void (*body)());
  static void enter();

  void (*body_)();
  uintptr_t stack_;

 public:
  Context suspended, top;
};

}  // namespace sim
