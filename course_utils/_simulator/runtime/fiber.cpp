// makecontext sets a stack up, and _longjmp does the switching: swapcontext would make a system
// call each time and be forty times slower.
#include "fiber.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <vector>

#include "memory.h"

namespace sim {
namespace {

jmp_buf scheduler;
Fiber* newborn;

}  // namespace

Fiber& Fiber::numbered(size_t number, void (*body)()) {
  static std::vector<Fiber*> fibers;
  while (fibers.size() <= number) fibers.push_back(new Fiber(fibers.size(), body));
  return *fibers[number];
}

Fiber::Fiber(size_t number, void (*body)()) : body_(body) {
  stack_ = reserve(kStackBytes);
  mprotect(reinterpret_cast<void*>(stack_), getpagesize(), PROT_NONE);

  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = reinterpret_cast<void*>(stack_);
  // Staggered, or the tops of all stacks would compete for the same few cache sets.
  context.uc_stack.ss_size = kStackBytes - number % 128 * 320;
  context.uc_link = nullptr;
  makecontext(&context, enter, 0);
  newborn = this;
  if (!_setjmp(scheduler)) setcontext(&context);
}

void Fiber::enter() {
  Fiber* volatile self = newborn;
  if (_setjmp(self->top_)) self->body_();
  _longjmp(scheduler, 1);
}

void Fiber::start() {
  if (!_setjmp(scheduler)) _longjmp(top_, 1);
}

void Fiber::resume() {
  if (!_setjmp(scheduler)) _longjmp(suspended_, 1);
}

void Fiber::suspend() {
  if (!_setjmp(suspended_)) _longjmp(scheduler, 1);
}

}  // namespace sim
