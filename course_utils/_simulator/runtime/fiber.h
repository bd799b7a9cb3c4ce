// A stack that code can leave and come back to. Each simulated thread runs on one.
#pragma once

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

namespace sim {

class Fiber {
 public:
  // Fibers are made on first use and kept. Each calls `body` whenever it is started.
  static Fiber& numbered(size_t number, void (*body)());

  void start();    // from the top, dropping whatever it was doing
  void resume();   // from its last suspend()
  void suspend();  // back to the caller of start() or resume()

  bool owns(uintptr_t address) const { return address - stack_ < kStackBytes; }

 private:
  // A GPU gives a thread up to 512 KiB of local memory. Only touched pages cost anything.
  static constexpr size_t kStackBytes = 640 * 1024;

  Fiber(size_t number, void (*body)());
  static void enter();

  void (*body_)();
  uintptr_t stack_;
  jmp_buf top_, suspended_;
};

}  // namespace sim
